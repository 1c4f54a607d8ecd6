package proof

import (
	"archive/zip"
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"

	"countersign/internal/approval"
)

// A pack comes from outside, so what is held in memory is bounded.
const (
	maxSmallFile = 64 << 10
	maxLine      = 32 << 20
)

// Verify checks the pack, with nothing else to go by than trust. It calls see
// with each event that has passed so far, and tick after each event and row.
func (p *Pack) Verify(ctx context.Context, trust Trust, see Visitor, tick func()) (Report, error) {
	p.step = func() error { tick(); return ctx.Err() }
	v, err := NewVerifier(p.small[CheckpointFile], append(slices.Clip(p.manifest.EarlierKeys), p.manifest.PublicKey), trust)
	if errors.Is(err, ErrOtherKey) {
		return Report{}, fmt.Errorf("%w (a pack knows no key that was rotated in after its export)", err)
	} else if err != nil {
		return Report{}, err
	}
	// The files' hashes come last, since they cannot name a record.
	chosen, err := p.checkEvents(v, see)
	if err != nil {
		return Report{}, fmt.Errorf("%s: %w", EventsFile, err)
	}
	if err := p.checkRows(chosen); err != nil {
		return Report{}, err
	}
	if err := p.hashReport(); err != nil {
		return Report{}, fmt.Errorf("%s: %w", ReportFile, err)
	}
	if err := p.checkManifest(v, chosen.count); err != nil {
		return Report{}, fmt.Errorf("%s: %w", ManifestFile, err)
	}
	v.Manifest = &p.manifest
	return v.Report, nil
}

// Pack is a pack that has been opened, and not yet verified.
type Pack struct {
	files    map[string]*zip.File
	small    map[string]string    // the text of the small files
	sums     map[string]hash.Hash // of what was read of each
	manifest Manifest
	step     func() error
}

// OpenPack reads what a pack says of itself.
func OpenPack(file io.ReaderAt, size int64) (*Pack, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fmt.Errorf("this is not a whole pack: %w", err)
	}
	p := &Pack{files: map[string]*zip.File{}, small: map[string]string{}, sums: map[string]hash.Hash{}}
	names := []string{ManifestFile, SignatureFile, CheckpointFile, EventsFile, CallsFile, SheetFile}
	for _, f := range archive.File {
		if !slices.Contains(names, f.Name) && f.Name != ReportFile || p.files[f.Name] != nil {
			return nil, fmt.Errorf("the pack holds a file that was not exported with it: %.80q", f.Name)
		}
		p.files[f.Name] = f
	}
	for _, name := range names {
		if p.files[name] == nil {
			return nil, fmt.Errorf("the pack has no %s", name)
		}
	}
	for _, name := range names[:3] {
		if err := p.readSmall(name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if err := json.Unmarshal([]byte(p.small[ManifestFile]), &p.manifest); err != nil {
		return nil, fmt.Errorf("%s: %w", ManifestFile, err)
	}
	if p.manifest.Version != PackVersion {
		return nil, fmt.Errorf("%s: the pack has version %d, and this program reads version %d", ManifestFile, p.manifest.Version, PackVersion)
	}
	return p, nil
}

// Filters returns those that the manifest names.
func (p *Pack) Filters() approval.LogFilter { return p.manifest.Filters }

// read hands a file to use, and hashes what that reads.
func (p *Pack) read(name string, use func(io.Reader) error) error {
	f, err := p.files[name].Open()
	if err != nil {
		return err
	}
	defer f.Close()
	p.sums[name] = sha256.New()
	return use(io.TeeReader(f, p.sums[name]))
}

func (p *Pack) readSmall(name string) error {
	return p.read(name, func(r io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(r, maxSmallFile+1))
		if len(text) > maxSmallFile {
			return fmt.Errorf("it is longer than %d KiB", maxSmallFile>>10)
		}
		p.small[name] = string(text)
		return err
	})
}

func (p *Pack) eachLine(name string, visit func(line []byte) error) error {
	return p.read(name, func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		lines.Buffer(make([]byte, 64<<10), maxLine)
		for n := 1; lines.Scan(); n++ {
			if err := errors.Join(visit(lines.Bytes()), p.step()); err != nil {
				return fmt.Errorf("line %d: %w", n, err)
			}
		}
		return lines.Err()
	})
}

// hashReport does nothing for a pack of the first release, which has none.
func (p *Pack) hashReport() error {
	switch {
	case p.files[ReportFile] != nil:
		return p.eachLine(ReportFile, func([]byte) error { return nil })
	case p.manifest.Files[ReportFile] != "":
		return errors.New("the manifest lists it, but the pack does not hold it")
	}
	return nil
}

func (p *Pack) checkManifest(v *Verifier, rows int64) error {
	m := p.manifest
	if m.Rows != rows {
		return fmt.Errorf("it counts %d rows, but there are %d", m.Rows, rows)
	}
	if m.FirstSeq != 0 || m.LastSeq != v.Checkpoint.Size-1 {
		return fmt.Errorf("it names the events from seq %d to %d, but they run from 0 to %d", m.FirstSeq, m.LastSeq, v.Checkpoint.Size-1)
	}
	for _, name := range slices.Sorted(maps.Keys(p.sums)) {
		if name != ManifestFile && name != SignatureFile && m.Files[name] != hex.EncodeToString(p.sums[name].Sum(nil)) {
			return fmt.Errorf("%s does not have the hash that it lists", name)
		}
	}
	if !vouches(p.small[SignatureFile], v.key, "manifest", p.small[ManifestFile]) {
		return fmt.Errorf("it is not what %s signs", SignatureFile)
	}
	return nil
}
