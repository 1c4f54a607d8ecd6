package audit

import (
	"net/http"

	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/web/templates"
)

func exportFormats() []templates.ExportFormat {
	return []templates.ExportFormat{
		{Name: string(audit.XLSX), Label: "Excel workbook", Hint: "One row for each call"},
		{Name: string(audit.CSV), Label: "CSV", Hint: "The same rows, as text"},
		{Name: string(audit.JSONL), Label: "JSON lines", Hint: "The exact copy, for programs"},
		{Name: string(audit.Pack), Label: "Evidence pack", Hint: "The rows with proof that they are complete, unless you choose a team"},
		{Name: string(audit.Access), Label: "Access log", Hint: "Sign-ins, roles, loans, standing approvals and more"},
	}
}

// exportAskedFor returns the download that a button of the filter form names, with as much
// of the form as its format takes. A form with a fault gets none, so that the page shows the fault.
func exportAskedFor(c *app.Context) (path string, asked bool) {
	format := c.QueryParam("export")
	filters := pick(c.QueryParams(), "from", "to", "agent", "tool", "decision", "reviewer", "team")
	if _, err := audit.ParseFilter(filters); format == "" || err != nil {
		return "", false
	}
	if audit.Format(format) == audit.Access {
		filters = pick(filters, "from", "to")
	}
	return withQuery("/audit/export", filters, "format", format), true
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
