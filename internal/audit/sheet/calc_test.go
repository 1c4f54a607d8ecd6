package sheet_test

import (
	"cmp"
	"encoding/xml"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// calc is the path of LibreOffice's program.
type calc string

// cell is what Calc made of one.
type cell struct {
	Formula    string      `xml:"formula,attr"`
	Kind       string      `xml:"urn:oasis:names:tc:opendocument:xmlns:office:1.0 value-type,attr"`
	Value      string      `xml:"value,attr"`
	Repeated   int         `xml:"number-columns-repeated,attr"`
	Paragraphs []paragraph `xml:"p"`
}

func (c cell) shown() string {
	lines := make([]string, len(c.Paragraphs))
	for i, p := range c.Paragraphs {
		lines[i] = string(p)
	}
	return oneBreak(strings.Join(lines, "\n"))
}

// oneBreak makes all line breaks alike: a cell has lines, and not what ended them.
func oneBreak(text string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) }

// paragraph is a line of a cell. OpenDocument writes tabs and runs of spaces as elements.
type paragraph string

func (p *paragraph) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	for {
		token, err := d.Token()
		if err != nil {
			return err
		}
		switch t := token.(type) {
		case xml.CharData:
			*p += paragraph(t)
		case xml.StartElement:
			switch t.Name.Local {
			case "tab":
				*p += "\t"
			case "line-break":
				*p += "\n"
			case "s":
				var spaces struct {
					Count int `xml:"c,attr"`
				}
				if err := d.DecodeElement(&spaces, &t); err != nil {
					return err
				}
				*p += paragraph(strings.Repeat(" ", max(spaces.Count, 1)))
			}
		case xml.EndElement:
			if t.Name == start.Name {
				return nil
			}
		}
	}
}

// open has Calc read a file, with an import filter unless that is empty, and returns the rows that hold something.
func (c calc) open(t *testing.T, name string, content []byte, filter string) (rows [][]cell) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(file, content, 0o600))
	profile := url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(dir, "profile"))}
	args := []string{"-env:UserInstallation=" + profile.String(), "--headless", "--convert-to", "fods", "--outdir", dir, file}
	if filter != "" {
		args = slices.Insert(args, 2, "--infilter="+filter)
	}
	command := exec.CommandContext(t.Context(), string(c), args...)
	command.Env = append(os.Environ(), "LC_ALL=en_US.UTF-8") // by which it shows numbers
	out, err := command.CombinedOutput()
	require.NoError(t, err, "%s", out)
	flat, err := os.ReadFile(strings.TrimSuffix(file, filepath.Ext(file)) + ".fods")
	require.NoError(t, err, "%s", out)

	var book struct {
		Rows []struct {
			Cells []cell `xml:"table-cell"`
		} `xml:"body>spreadsheet>table>table-row"`
	}
	require.NoError(t, xml.Unmarshal(flat, &book))
	for _, r := range book.Rows {
		var row []cell
		for _, c := range r.Cells {
			row = append(row, slices.Repeat([]cell{c}, cmp.Or(c.Repeated, 1))...)
		}
		for len(row) > 0 && row[len(row)-1].Kind == "" {
			row = row[:len(row)-1]
		}
		if len(row) > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}
