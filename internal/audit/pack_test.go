package audit_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"
	"pgregory.net/rapid"

	"countersign/internal/approval"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
)

func verifyPack(ctx context.Context, pack []byte, trust proof.Trust) (audit.Report, error) {
	return audit.VerifyPack(ctx, bytes.NewReader(pack), int64(len(pack)), trust, audit.VerifyOptions{})
}

// files are a pack's, by name.
type files map[string]string

func unzip(t require.TestingT, pack []byte) files {
	archive, err := zip.NewReader(bytes.NewReader(pack), int64(len(pack)))
	require.NoError(t, err)
	all := files{}
	for _, f := range archive.File {
		r, err := f.Open()
		require.NoError(t, err)
		text, err := io.ReadAll(r)
		require.NoError(t, err)
		all[f.Name] = string(text)
	}
	return all
}

func (f files) zip(t require.TestingT) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, text := range f {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		require.NoError(t, err)
		_, err = io.WriteString(w, text)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return out.Bytes()
}

// resign makes the manifest fit the other files, as the key's holder could.
func (f files) resign(t require.TestingT, key note.Signer) {
	var m proof.Manifest
	require.NoError(t, json.Unmarshal([]byte(f[proof.ManifestFile]), &m))
	for name := range m.Files {
		m.Files[name] = approval.Hash(f[name])
	}
	m.Rows = int64(strings.Count(f[proof.CallsFile], "\n"))
	var err error
	f[proof.ManifestFile], f[proof.SignatureFile], err = m.Sign(key)
	require.NoError(t, err)
}

func (f files) dropLines(with string, names ...string) {
	for _, name := range names {
		f[name] = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(f[name])), func(l string) bool { return strings.Contains(l, with) }), "")
	}
}

func (f files) replace(old, with string, names ...string) {
	for _, name := range names {
		f[name] = strings.ReplaceAll(f[name], old, with)
	}
}

func (f files) changeEvents(t *testing.T, change func(*proof.Line)) {
	var out strings.Builder
	for text := range strings.Lines(f[proof.EventsFile]) {
		var line proof.Line
		require.NoError(t, json.Unmarshal([]byte(text), &line))
		change(&line)
		require.NoError(t, json.NewEncoder(&out).Encode(line))
	}
	f[proof.EventsFile] = out.String()
}

func (h *history) signer() note.Signer {
	secret, err := os.ReadFile(filepath.Join(h.Database.Dir, audit.KeyFile))
	require.NoError(h.T, err)
	seed := sha256.Sum256(bytes.TrimSpace(secret))
	private, _, err := note.GenerateKey(bytes.NewReader(seed[:]), proof.Origin)
	require.NoError(h.T, err)
	key, err := note.NewSigner(private)
	require.NoError(h.T, err)
	return key
}

func TestDoctoredPacks(t *testing.T) {
	t.Parallel()
	h := newHistory(t, dbtest.SQLite(t))
	key, edited := h.signer(), h.calls["edited"]
	whole := unzip(t, export(t, h.Audit, audit.Pack, audit.Filter{}))
	filtered := unzip(t, export(t, h.Audit, audit.Pack, audit.Filter{Tool: "issue_refund"}))
	rows := []string{proof.CallsFile, proof.SheetFile}
	withhold := func(f files) {
		f.changeEvents(t, func(l *proof.Line) {
			if l.CallID == edited {
				l.Salt, l.Content = "", ""
			}
		})
	}
	for name, c := range map[string]struct {
		change func(files)
		want   string // empty if it verifies
	}{
		"only signed again":       {func(files) {}, ""},
		"a cell":                  {func(f files) { f.replace(":1800}", ":18}", proof.SheetFile) }, "decisions.csv: the row of call " + edited},
		"a row in both files":     {func(f files) { f.replace(":1800}", ":18}", rows...) }, edited + `" is not what the events hold`},
		"a row and its events":    {func(f files) { f.replace(":1800}", ":18}", append(rows, proof.EventsFile)...) }, edited + `": its content was changed`},
		"a channel":               {func(f files) { f.replace(`"channel":"page"`, `"channel":"api"`, proof.CallsFile) }, edited + `" is not what the events hold`},
		"a channel in its events": {func(f files) { f.replace(`\"channel\":\"page\"`, `\"channel\":\"api\"`, proof.EventsFile) }, edited + `": its content was changed`},
		"a row left out":          {func(f files) { f.dropLines(edited, rows...) }, "there is no row for the call"},
		"a call left out":         {func(f files) { f.dropLines(edited, append(rows, proof.EventsFile)...) }, "is missing"},
		"a call withheld":         {func(f files) { f.dropLines(edited, rows...); withhold(f) }, edited + `": its content is missing`},
		"a row added":             {func(f files) { f[proof.SheetFile] += "call_1\r\n" }, "goes on after the last row"},
		"a row from outside":      {func(f files) { f[proof.CallsFile] = whole[proof.CallsFile] }, "does not belong here"},
		"a wider claim":           {func(f files) { f.replace(`"tool": "issue_refund"`, "", proof.ManifestFile) }, "its content is missing"},
		"an earlier state":        {func(f files) { f.changeEvents(t, func(l *proof.Line) { l.Last = l.HoldsCall() }) }, "does not follow"},
		"no last event":           {func(f files) { f.changeEvents(t, func(l *proof.Line) { l.Last = false }) }, "marked as its last"},
		"an erasure kept secret":  {func(f files) { f.changeEvents(t, func(l *proof.Line) { l.Content = "" }) }, "its content is missing"},
		"the report removed":      {func(f files) { delete(f, proof.ReportFile) }, "report.txt: the manifest lists it"},
		"a file added":            {func(f files) { f["note.txt"] = "" }, "not exported with it"},
		"a file removed":          {func(f files) { delete(f, proof.SheetFile) }, "has no decisions.csv"},
		"an earlier checkpoint":   {func(f files) { f[proof.CheckpointFile] = h.early }, "it was inserted"},
		"a checkpoint too long":   {func(f files) { f[proof.CheckpointFile] += strings.Repeat(" ", 1<<17) }, "longer than"},
		"a version yet to appear": {func(f files) { f.replace(`"version": 1`, `"version": 2`, proof.ManifestFile) }, "has version 2"},
	} {
		t.Run(name, func(t *testing.T) {
			f := maps.Clone(filtered)
			c.change(f)
			f.resign(t, key)
			_, err := verifyPack(t.Context(), f.zip(t), h.trust())
			if c.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.want)
			}
		})
	}

	t.Run("at random", func(t *testing.T) {
		rapid.Check(t, func(t *rapid.T) {
			f := maps.Clone([]files{whole, filtered}[rapid.IntRange(0, 1).Draw(t, "pack")])
			name := rapid.SampledFrom(slices.Sorted(maps.Keys(f))).Draw(t, "file")
			was := f[name]
			if f[name] = drawDamage(t, was); f[name] == was {
				t.Skip("nothing changed")
			}
			// Not even the key's holder can change what a row says.
			if slices.Contains(rows, name) && strings.TrimSpace(f[name]) != strings.TrimSpace(was) && rapid.Bool().Draw(t, "signed again") {
				f.resign(t, key)
			}
			_, err := verifyPack(t.Context(), f.zip(t), h.trust())
			require.Error(t, err)
		})
	})
}

func drawDamage(t *rapid.T, text string) string {
	at := rapid.IntRange(0, len(text)-1).Draw(t, "byte")
	char := string([]byte{rapid.Byte().Draw(t, "char")})
	lines := slices.Collect(strings.Lines(text))
	i, j := rapid.IntRange(0, len(lines)-1).Draw(t, "line"), rapid.IntRange(0, len(lines)-1).Draw(t, "other line")
	switch rapid.SampledFrom([]string{"change", "add", "cut", "drop", "repeat", "swap"}).Draw(t, "damage") {
	case "change":
		return text[:at] + char + text[at+1:]
	case "add":
		return text[:at] + char + text[at:]
	case "cut":
		return text[:at]
	case "drop":
		lines = slices.Delete(lines, i, i+1)
	case "repeat":
		lines = slices.Insert(lines, j, lines[i])
	case "swap":
		lines[i], lines[j] = lines[j], lines[i]
	}
	return strings.Join(lines, "")
}

// FuzzPack splices bytes into a real pack: into one of its files, or into the
// archive itself. Only a pack whose files are as exported may verify.
func FuzzPack(f *testing.F) {
	// Each fuzzing process makes its own, so inputs are changes rather than packs.
	h := newHistory(f, dbtest.SQLite(f))
	pack, trust := export(f, h.Audit, audit.Pack, audit.Filter{Decision: approval.Approved}), h.trust()
	require.NoError(f, h.Stop())
	original := unzip(f, pack)
	names := slices.Sorted(maps.Keys(original))
	for file := range uint8(len(names) + 1) {
		f.Add(file, uint16(0), uint16(0), []byte{})
		f.Add(file, uint16(40), uint16(3), []byte(`":null,"`))
	}
	f.Fuzz(func(t *testing.T, file uint8, at, length uint16, with []byte) {
		splice := func(text string) string {
			from := int(at) % len(text)
			return text[:from] + string(with) + text[min(len(text), from+int(length)):]
		}
		changed := []byte(splice(string(pack)))
		if int(file) < len(names) {
			all := maps.Clone(original)
			all[names[file]] = splice(all[names[file]])
			changed = all.zip(t)
		}
		_, err := verifyPack(t.Context(), changed, trust)
		if err == nil {
			require.Equal(t, original, unzip(t, changed))
		} else {
			require.False(t, length == 0 && len(with) == 0, "an unchanged pack failed: %v", err)
		}
	})
}
