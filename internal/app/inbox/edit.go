package inbox

import (
	"encoding/json"
	"net/http"
	"strconv"

	"countersign/internal/app"
	"countersign/internal/app/inbox/form"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/policy"
	"countersign/internal/tools"
	"countersign/web/templates"
)

// editing is a call on its way through the edit form.
type editing struct {
	inbox.Inspection
	tool *tools.Tool
	form form.Form
}

// editFormOf returns a call's edit form, and whether anything in it can be changed.
func editFormOf(p *policy.Snapshot, c approval.Call) (editing, bool) {
	tool, ok := p.Tools.Get(c.Tool)
	if !ok {
		return editing{}, false
	}
	e := editing{tool: tool, form: form.New(tool, c.Arguments)}
	return e, e.form.Editable()
}

// beginEdit returns the form, or why the user cannot edit the call now.
func (h Pages) beginEdit(c *app.Context) (editing, error) {
	in, err := h.Inbox.Inspect(c.Ctx(), c.Actor, c.Param("id"))
	if err != nil {
		return editing{}, err
	}
	e, editable := editFormOf(c.Policy, in.Call)
	e.Inspection = in
	revision := in.Call.Revision
	if c.Request().Method == http.MethodPost {
		revision = revisionIn(c.Posted("revision"))
	}
	switch warning := editWarning(in, revision); {
	case approval.CodeOf(in.Obstacle) == approval.Forbidden:
		return e, in.Obstacle
	case warning.Text != "":
		return e, approval.Errorf(approval.Conflict, "%s", warning.Text)
	case !editable:
		return e, approval.Errorf(approval.InvalidArguments, "No argument of this tool can be changed.")
	}
	return e, nil
}

// editWarning says why an edit of that revision could not be approved.
func editWarning(in inbox.Inspection, revision int) templates.Message {
	m := templates.Message{Tone: templates.Warn}
	switch edit, edited := in.Call.LastReview(approval.Edit); {
	case in.Call.Decision != approval.Pending:
		m.Text = "This call can no longer be edited. " + view.Standing(in.Call, true).Text
	case edited && revision != in.Call.Revision:
		m.Text = edit.Reviewer + " changed this call first. Read the new version before you edit it."
	case in.Obstacle != nil:
		m.Text = in.Obstacle.Error()
	}
	return m
}

func (h Pages) editPage(c *app.Context) error {
	e, err := h.beginEdit(c)
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showCall(c, status, refusal)
	} else if err != nil {
		return err
	}
	return h.showEdit(c, http.StatusOK, e, "", nil)
}

// editCall takes the form through its steps. It approves only the very
// arguments that the page before showed as the change.
func (h Pages) editCall(c *app.Context) error {
	typed := c.Request().PostForm
	e, err := h.beginEdit(c)
	if err != nil {
		return h.refuseEdit(c, err)
	}
	args, readable := e.form.Read(typed)
	switch step := typed.Get("step"); {
	case step == "open" || step == "back":
		return h.showEdit(c, http.StatusOK, e, "", nil)
	case !readable:
		return h.showEdit(c, http.StatusUnprocessableEntity, e, "", nil)
	}
	again := func(c *app.Context, status int, refusal *approval.Error) error {
		return h.showEdit(c, status, e, "", refusal)
	}
	if refusal, status := app.RefusalOf(e.check(args)); refusal != nil {
		return again(c, status, refusal)
	}
	if typed.Get("step") != "approve" || typed.Get("previewed") != approval.Hash(string(args)) {
		return h.showEdit(c, http.StatusOK, e, args, nil)
	}
	d := postedDecision(c, approval.Edit)
	d.Arguments = json.RawMessage(args)
	return h.changeCall(c, again, func() (approval.Call, error) {
		return h.decide(c, d)
	})
}

// refuseEdit shows why there is no form. An attempt by someone without the
// authority still goes to the engine, which refuses it and logs it.
func (h Pages) refuseEdit(c *app.Context, err error) error {
	if code := approval.CodeOf(err); code == approval.Forbidden || code == approval.NotFound {
		d := postedDecision(c, approval.Edit)
		d.Arguments = json.RawMessage("[]") // not arguments of any tool
		_, err = h.Engine.Decide(c.Ctx(), c.Actor, c.Param("id"), d)
	}
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showCall(c, status, refusal)
	}
	return err
}

// check finds early what the engine would refuse in any case.
func (e editing) check(args approval.Arguments) error {
	if args.Canonical() == e.Call.Arguments.Canonical() {
		return approval.Errorf(approval.InvalidArguments, "Nothing has been changed. Change a value, or cancel and approve the call as it is.")
	}
	_, err := e.tool.Validate(string(args))
	return err
}

// showEdit draws the form or, given the new arguments, the change.
func (h Pages) showEdit(c *app.Context, status int, e editing, change approval.Arguments, refusal *approval.Error) error {
	r := readerOf(c)
	v := templates.EditView{
		Call: r.callRow(e.Call), URL: r.url(view.CallPath(e.Call.ID) + "/edit"), Revision: e.Call.Revision,
		Warning: view.Warning(e.Call, e.Staff), WarningSeen: warningMark(e.Call),
		Words: wordsFor(e.Inspection, c.Request().PostForm, refusal),
	}
	if errorElsewhere(refusal) != "" && !e.form.Refuse(refusal) {
		v.Error = refusal.Message
	}
	if change != "" {
		v.Previewed, v.Approve = approval.Hash(string(change)), approveLabel(e.Call, e.tool.AmountOf(change))
		v.Change = templates.Arguments{List: view.Compare(c.Policy, e.Call, e.Call.Arguments, change), Old: "Before", New: "After"}
	}
	focus := e.form.Focus()
	for i, f := range e.form {
		field := editField(f)
		field.ID, field.Autofocus = "arg-"+strconv.Itoa(i), i == focus && change == ""
		if !f.Editable {
			field.Label, field.Fixed = view.ArgumentLabel(c.Policy, e.Call, f.Name), view.ArgumentValue(c.Policy, e.Call, f.Name, f.Value)
		}
		v.Fields = append(v.Fields, field)
	}
	return h.renderBesideList(c, status, v.Call, templates.InboxView{Edit: &v})
}

func editField(f form.Field) templates.EditField {
	v := templates.EditField{Input: templates.Input{Name: f.Key(), Label: f.Title, Value: f.Text, Hint: f.Description, Error: f.Error, Autocomplete: "off"}}
	switch {
	case !f.Editable:
	case f.Kind == tools.KindText:
		v.Control = templates.ControlLine
	case f.Kind == tools.KindLongText:
		v.Control = templates.ControlLines
	case f.Kind == tools.KindJSON:
		v.Control, v.Label = templates.ControlJSON, f.Title+" (JSON)"
	case f.Kind == tools.KindBoolean || f.Kind == tools.KindChoice:
		v.Control, v.Options = templates.ControlSelect, editOptions(f)
	default:
		v.Control = templates.ControlNumber
		if f.Unit.Currency != "" {
			v.Label += " in " + f.Unit.Currency
		}
	}
	return v
}

func editOptions(f form.Field) []templates.Option {
	var options []templates.Option
	if !f.Required || f.Value == nil {
		options = append(options, templates.Option{Label: "Not set"})
	}
	if f.Kind == tools.KindBoolean {
		return append(options, templates.Option{Value: "true", Label: "Yes"}, templates.Option{Value: "false", Label: "No"})
	}
	for _, choice := range f.Choices {
		label := view.Value(choice).Text
		if label == "" {
			label = string(choice)
		}
		options = append(options, templates.Option{Value: string(choice), Label: label})
	}
	return options
}
