package audit

import (
	"archive/zip"
	"compress/flate"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"countersign/internal/approval"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
	"countersign/internal/audit/sheet"
	"countersign/internal/store"
)

// writePack writes the log as of a fresh checkpoint, which covers the export's
// own event. The archive's directory comes last, so a part of it opens nowhere.
func (e *export) writePack(ctx context.Context, w io.Writer) error {
	erasures, err := e.db.CountErasures(ctx)
	if err != nil {
		return err
	}
	s, err := e.log.checkpoint(ctx)
	if err != nil {
		return err
	}
	signed, checkpoint := s.signed, s.checkpoint
	chain, err := chainOf(ctx, e.db.Queries, s.key.public)
	if err != nil {
		return err
	}
	e.snapshot, e.forPack = store.SealedBelow(checkpoint.Size), true
	p := newPacker(w, proof.Manifest{
		Version: proof.PackVersion, ExportedBy: e.by, ExportedAt: e.at, Filters: e.filter,
		LastSeq: checkpoint.Size - 1, PublicKey: s.key.public, EarlierKeys: chain.Keys()[:len(chain.Rotations)], Files: map[string]string{},
	})
	p.addText(proof.CheckpointFile, signed)
	checker := authority.New(e.filter)
	p.add(proof.EventsFile, func(w io.Writer) error { return e.writeEvents(ctx, w, checkpoint.Size, checker) })
	p.add(proof.CallsFile, func(w io.Writer) error {
		return e.texts(ctx, func(text []byte) error {
			p.manifest.Rows++
			return writeLine(w, text)
		})
	})
	p.add(proof.SheetFile, func(w io.Writer) error { return writeCSV(ctx, w, sheet.CallColumns()[:proof.SheetWidth], e.packCells) })
	p.addText(proof.ReportFile, e.report(checker.Result(), p.manifest.Rows))
	if p.err != nil {
		return p.err
	}
	switch now, err := e.db.CountErasures(ctx); {
	case err != nil:
		return err
	case now != erasures:
		return approval.Errorf(approval.Conflict, "An erasure ran during the export, so the pack would not verify. Export it again.")
	}
	switch key, _, err := e.log.keyInForce(ctx, e.db.Queries); {
	case err != nil:
		return err
	case key.public != s.key.public:
		return approval.Errorf(approval.Conflict, "The audit key was replaced during the export, so it no longer signs the pack. Export it again.")
	}
	return p.close(s.key)
}

func (e *export) report(r authority.Result, rows int64) string {
	return r.Report(e.at, fmt.Sprintf("Calls in this pack: %d (%s). decisions.csv lists them, and opens in a spreadsheet.", rows, Describe(e.filter)))
}

func (e *export) packCells(ctx context.Context, visit func([]string) error) error {
	return e.cells(ctx, func(cells []string) error { return visit(cells[:proof.SheetWidth]) })
}

func (e *export) writeEvents(ctx context.Context, w io.Writer, size int64, checker *authority.Checker) error {
	ofTeam, err := e.callsOfTeam(ctx)
	if err != nil {
		return err
	}
	for record, err := range e.db.PackRecords(ctx, size, e.filter) {
		if err != nil {
			return err
		}
		if e.filter.Team != "" && record.HoldsCall() && !ofTeam[record.CallID] {
			record.Salt, record.Body = "", ""
		}
		line, err := approval.Marshal(proof.LineOf(record))
		if err != nil {
			return err
		}
		if _, err := w.Write(append(line, '\n')); err != nil {
			return err
		}
		checker.Add(record, nil)
		e.tick()
	}
	return nil
}

// callsOfTeam returns the ids of the chosen calls if the filter has a team, which only each one's last event tells.
func (e *export) callsOfTeam(ctx context.Context) (map[string]bool, error) {
	ids := map[string]bool{}
	if e.filter.Team == "" {
		return ids, nil
	}
	for latest, err := range e.latest(ctx) {
		if err != nil {
			return nil, err
		}
		ids[latest.CallID] = true
	}
	return ids, nil
}

// packer adds files to a pack until the first error.
type packer struct {
	archive  *zip.Writer
	manifest proof.Manifest
	err      error
}

func newPacker(w io.Writer, m proof.Manifest) *packer {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	return &packer{archive: archive, manifest: m}
}

func (p *packer) add(name string, write func(io.Writer) error) {
	if p.err != nil {
		return
	}
	var file io.Writer
	if file, p.err = p.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: p.manifest.ExportedAt}); p.err != nil {
		return
	}
	sum := sha256.New()
	p.err = write(io.MultiWriter(file, sum))
	p.manifest.Files[name] = hex.EncodeToString(sum.Sum(nil))
}

func (p *packer) addText(name, text string) {
	p.add(name, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func (p *packer) close(key *signingKey) error {
	manifest, signature, err := p.manifest.Sign(key)
	if err != nil {
		return err
	}
	p.addText(proof.ManifestFile, manifest)
	p.addText(proof.SignatureFile, signature)
	if p.err != nil {
		return p.err
	}
	return p.archive.Close()
}
