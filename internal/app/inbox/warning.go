package inbox

import (
	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
)

// seen is what a page showed of a call, and so what its reader can be deciding on.
type seen struct {
	revision int
	warning  string // see view.WarningMark
	deciding bool   // it had the buttons that decide
}

func seenOf(c approval.Call) seen { return seen{revision: c.Revision, warning: view.WarningMark(c)} }

// requireWarningRead refuses an approval from a page that did not yet show the call's warning.
func (h Pages) requireWarningRead(c *app.Context) error {
	call, err := h.Inbox.Brief(c.Ctx(), c.Actor, c.Param("id"))
	switch {
	case approval.CodeOf(err) == approval.NotFound:
		return nil // the engine refuses it, and logs the attempt
	case err == nil && view.MissesWarning(call, c.Posted("warning")):
		return view.ErrWarningMissed()
	}
	return err
}
