package sheet

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	sheetName  = "Decisions"
	textFormat = 49 // "@": the cell stays text even when someone edits it
)

// WriteXLSX writes a workbook of the rows that each visits. A sheet takes
// maxRows with its header, and the rest go on further sheets. The rows wait in
// a temporary file, and nothing is written before the last.
func WriteXLSX(w io.Writer, columns []Column, maxRows int, each func(visit func([]string) error) error) (err error) {
	b := workbook{file: excelize.NewFile(), columns: columns, maxRows: maxRows, numbers: map[int]int{}}
	defer func() { err = errors.Join(err, b.file.Close()) }()
	if err := b.begin(); err != nil {
		return err
	}
	if err := each(b.add); err != nil {
		return err
	}
	if err := b.sheet.Flush(); err != nil {
		return err
	}
	// Left to itself, excelize builds the whole archive in memory.
	b.file.SetZipWriter(func(io.Writer) excelize.ZipWriter { return zip.NewWriter(w) })
	return b.file.Write(io.Discard)
}

type workbook struct {
	file         *excelize.File
	columns      []Column
	maxRows      int
	sheet        *excelize.StreamWriter
	rows         int         // on that sheet
	header, text int         // styles
	numbers      map[int]int // the style for each count of decimals
}

func (b *workbook) begin() (err error) {
	if b.header, err = b.file.NewStyle(&excelize.Style{Font: &excelize.Font{Bold: true}}); err != nil {
		return err
	}
	if b.text, err = b.file.NewStyle(&excelize.Style{NumFmt: textFormat}); err != nil {
		return err
	}
	if err := b.file.SetSheetName(b.file.GetSheetName(0), sheetName); err != nil {
		return err
	}
	return b.beginSheet(sheetName)
}

func (b *workbook) beginSheet(name string) (err error) {
	if b.sheet, err = b.file.NewStreamWriter(name); err != nil {
		return err
	}
	header := make([]any, len(b.columns))
	for i, c := range b.columns {
		header[i] = excelize.Cell{StyleID: b.header, Value: c.Name}
		if err := b.sheet.SetColWidth(i+1, i+1, float64(c.Width)); err != nil {
			return err
		}
	}
	if err := b.sheet.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}
	b.rows = 1
	return b.sheet.SetRow("A1", header)
}

func (b *workbook) nextSheet() error {
	if err := b.sheet.Flush(); err != nil {
		return err
	}
	name := fmt.Sprintf("%s, continued (%d)", sheetName, b.file.SheetCount+1)
	if _, err := b.file.NewSheet(name); err != nil {
		return err
	}
	return b.beginSheet(name)
}

func (b *workbook) add(cells []string) (err error) {
	if b.rows == b.maxRows {
		if err := b.nextSheet(); err != nil {
			return err
		}
	}
	row := make([]any, len(cells))
	for i, text := range cells {
		if b.columns[i].Number && exact(text) {
			if row[i], err = b.number(text); err != nil {
				return err
			}
		} else if text != "" {
			row[i] = excelize.Cell{StyleID: b.text, Value: fit(text)}
		}
	}
	b.rows++
	return b.sheet.SetRow("A"+strconv.Itoa(b.rows), row)
}

// number returns a cell that shows as many decimals as the text has.
func (b *workbook) number(text string) (excelize.Cell, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return excelize.Cell{}, err
	}
	_, fraction, _ := strings.Cut(text, ".")
	decimals := min(len(fraction), maxDigits)
	if _, ok := b.numbers[decimals]; !ok {
		format := strings.TrimSuffix("0."+strings.Repeat("0", decimals), ".")
		b.numbers[decimals], err = b.file.NewStyle(&excelize.Style{CustomNumFmt: &format})
	}
	return excelize.Cell{StyleID: b.numbers[decimals], Value: value}, err
}
