package audit

import (
	"net/http"
	"strconv"

	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/web/templates"
)

func sealBadge(s audit.Status) templates.Message {
	switch {
	case s.Broken != nil:
		return templates.Message{Tone: templates.Bad, Text: "Seal broken"}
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
		Key: s.Key, Checkpoint: s.Signed, State: sealBadge(s),
	}
	if s.Unsealed == audit.MaxUnsealed {
		v.Unsealed += "+"
	}
	switch v.State.Tone {
	case templates.Bad:
		v.State.Text = "Nothing more is sealed, because " + s.Broken.Error() + ". Run countersign verify to find the first bad event."
	case templates.Warn:
		v.State.Text = "Events have waited for a seal since " + s.Stalled.Format("2 Jan 2006, 15:04 UTC") + ". The server’s log says why."
	default:
		v.State.Text = "The log ends where its latest checkpoint says. That is a quick check; only countersign verify reads every event."
	}
	return h.render(c, http.StatusOK, "Seal", templates.AuditSeal(v))
}
