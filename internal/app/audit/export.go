package audit

import (
	"net/http"

	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/web/templates"
)

// exportLinks offers each format with as much of the form as it takes.
func exportLinks(f filterForm) []templates.ExportLink {
	filters := pick(f.values, "from", "to", "agent", "tool", "decision", "reviewer")
	link := func(format audit.Format, label, hint string) templates.ExportLink {
		values := filters
		if format == audit.Access {
			values = pick(filters, "from", "to")
		}
		return templates.ExportLink{Label: label, Hint: hint, URL: withQuery("/audit/export", values, "format", string(format))}
	}
	return []templates.ExportLink{
		link(audit.XLSX, "Excel workbook", "One row for each call"),
		link(audit.CSV, "CSV", "The same rows, as text"),
		link(audit.JSONL, "JSON lines", "The exact copy, for programs"),
		link(audit.Pack, "Evidence pack", "The rows with proof that they are complete"),
		link(audit.Access, "Access log", "Sign-ins, roles, tokens and exports in the period"),
	}
}

func (h Pages) export(c *app.Context) error {
	format, err := audit.ParseFormat(c.QueryParam("format"))
	if err != nil {
		return err
	}
	filter, err := audit.ParseFilter(c.QueryParams())
	if err != nil {
		return err
	}
	response := c.Response()
	response.Header().Set("Content-Type", format.ContentType())
	response.Header().Set("Content-Disposition", `attachment; filename="`+format.FileName(filter)+`"`)
	if c.Request().Method == http.MethodHead {
		return c.NoContent(http.StatusOK) // it is no export, so it is not logged as one
	}
	err = h.Audit.Export(c.Ctx(), c.Actor, format, filter, response)
	if err != nil && response.Committed {
		c.Error(err)
		panic(http.ErrAbortHandler) // a response that ended well would pass for the whole file
	}
	return err
}
