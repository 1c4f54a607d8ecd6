package view

import (
	"countersign/internal/approval"
	"countersign/web/templates"
)

// Comments returns a call's questions and answers as one person reads them.
func Comments(c approval.Call, reader string) []templates.Comment {
	list := make([]templates.Comment, len(c.Comments))
	for i, m := range c.Comments {
		v := templates.Comment{By: m.By, Asked: !c.BelongsTo(m.By), Text: m.Text, At: m.At}
		switch {
		case m.By == reader:
			v.By = "You"
		case v.Asked && c.BelongsTo(reader):
			v.Mark = "A person, not the AI"
		case !v.Asked && !c.BelongsTo(reader):
			v.Mark = "Requester, not verified"
		}
		list[i] = v
	}
	return list
}
