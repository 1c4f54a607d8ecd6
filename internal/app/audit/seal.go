package audit

import (
	"net/http"
	"slices"
	"strconv"

	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/web/templates"
)

const dayAndTime = "2 Jan 2006, 15:04 UTC"

func sealBadge(s audit.Status) templates.Message {
	switch {
	case s.Broken != nil:
		return templates.Message{Tone: templates.Bad, Text: "Seal broken"}
	case s.Replaced != nil:
		return templates.Message{Tone: templates.Warn, Text: "This server lacks the new key"}
	case !s.Stalled.IsZero():
		return templates.Message{Tone: templates.Warn, Text: "Sealing is behind"}
	}
	return templates.Message{Tone: templates.Good, Text: "Sealing is up to date"}
}

func (h Pages) sealPage(c *app.Context) error {
	s, err := h.Audit.Status(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	v := templates.SealView{
		Sealed: templates.Figure(int(s.Checkpoint.Size)), Unsealed: strconv.Itoa(s.Unsealed), SignedAt: s.Checkpoint.Time,
		Key: s.Keys.Current, Checkpoint: s.Signed, Keys: keyViews(s.Keys), State: sealBadge(s),
	}
	if s.Unsealed == audit.MaxUnsealed {
		v.Unsealed += "+"
	}
	switch {
	case s.Broken != nil:
		v.State.Text = "Nothing more is sealed, because " + s.Broken.Error() + ". Run countersign verify to find the first bad event."
	case s.Replaced != nil:
		v.State.Text = "The key was replaced on " + s.Replaced.At.UTC().Format(dayAndTime) + ", and this server seals nothing until it has the new one. " +
			"The seal is whole and no event is lost: any server with the new key seals them."
	case !s.Stalled.IsZero():
		v.State.Text = "Events have waited for a seal since " + s.Stalled.Format(dayAndTime) + ". The server’s log says why."
	default:
		v.State.Text = "The log ends where its latest checkpoint says. That is a quick check; only countersign verify reads every event."
	}
	return h.render(c, http.StatusOK, "Seal", templates.AuditSeal(v))
}

// keyViews returns the keys of a log that has had several, the latest first.
func keyViews(chain proof.Chain) []templates.KeyView {
	if len(chain.Rotations) == 0 {
		return nil
	}
	views := []templates.KeyView{{Key: chain.KeyAt(0)}}
	for i, r := range chain.Rotations {
		views[i].Until = r.At
		views = append(views, templates.KeyView{Key: r.NewKey, From: r.At})
	}
	slices.Reverse(views)
	return views
}
