package inbox

import (
	"encoding/json"
	"net/http"
	"strconv"

	"countersign/internal/app"
	"countersign/internal/app/inbox/form"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/inbox"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// editing is a call on its way through the edit form.
type editing struct {
	inbox.Inspection
	form      *form.Form
	obstacle  string // why what was typed cannot be approved as things stand
	overtaken bool   // the call has been edited since the form was drawn
}

// editFormOf returns a call's edit form, and whether anything in it can be changed.
func editFormOf(p *policy.Snapshot, c approval.Call) (editing, bool) {
	tool, ok := p.Tools.Get(c.Tool)
	if !ok {
		return editing{}, false
	}
	e := editing{form: form.New(tool, c)}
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
		revision = view.Revision(c.Posted("revision"))
	}
	switch warning := readerOf(c).editWarning(in, revision); {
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
func (r reader) editWarning(in inbox.Inspection, revision int) templates.Message {
	m, customer, noun := templates.Message{Tone: templates.Warn}, r.isCustomerOf(in.Call), "call"
	if customer {
		noun = "request"
	}
	switch edit, edited := in.Call.LastReview(approval.Edit); {
	case in.Call.Decision != approval.Pending:
		m.Text = "This " + noun + " can no longer be edited. " + view.Status(in.Call, !customer).Text
	case edited && revision != in.Call.Revision && edit.Reviewer == r.actor.ID():
		m.Text = "You have already changed this " + noun + ". Read the new version before you edit it again."
	case edited && revision != in.Call.Revision:
		m.Text = edit.Reviewer + " changed this " + noun + " first. Read the new version before you edit it."
	case in.Obstacle != nil && customer:
		m.Text = view.InOwnWords(in.Obstacle)
	case in.Obstacle != nil:
		m.Text = in.Obstacle.Error()
	}
	return m
}

func (h Pages) editPage(c *app.Context) error {
	e, err := h.beginEdit(c)
	switch refusal, status := app.RefusalOf(err); {
	case approval.CodeOf(err) == approval.Conflict && readerOf(c).mayHaveDraft(e):
		e.obstacle = refusal.Message
		return h.showEdit(c, status, e, nil, nil)
	case refusal != nil:
		return h.showCall(c, status, refusal)
	case err != nil:
		return err
	}
	return h.showEdit(c, http.StatusOK, e, nil, nil)
}

// mayHaveDraft reports whether the reader could have been editing when a stop, a colleague
// or the deadline came between. Their browser then holds what they typed, and needs the form to show it.
func (r reader) mayHaveDraft(e editing) bool {
	c := e.Call
	if e.form == nil || !e.form.Editable() || !c.Held() || !r.policy.Roles.May(r.actor, authz.Decide, c) {
		return false
	}
	if c.Decision == approval.Pending {
		return approval.CodeOf(e.Obstacle) == approval.IsBlocked
	}
	reviewedLast := len(c.Reviews) > 0 && c.Reviews[len(c.Reviews)-1].Reviewer == r.actor.ID()
	return !reviewedLast
}

// editCall takes the form through its steps. It approves only the very
// arguments, currency and request that the page before showed.
func (h Pages) editCall(c *app.Context) error {
	typed := c.Request().PostForm
	e, err := h.beginEdit(c)
	if err != nil {
		return h.refuseEdit(c, e, err)
	}
	if err := h.followCurrency(c, e); err != nil {
		return err
	}
	args, readable := e.form.Read(typed)
	switch step := typed.Get("step"); {
	case step == "open" || step == "back":
		return h.showEdit(c, http.StatusOK, e, nil, nil)
	case !readable:
		return h.showEdit(c, http.StatusUnprocessableEntity, e, nil, nil)
	}
	again := func(c *app.Context, status int, refusal *approval.Error) error {
		return h.showEdit(c, status, e, nil, refusal)
	}
	edited, err := h.preview(c, e, args)
	switch refusal, status := app.RefusalOf(err); {
	case refusal != nil:
		return again(c, status, refusal)
	case err != nil:
		return err
	case typed.Get("step") != "approve":
		return h.showEdit(c, http.StatusOK, e, &edited, nil)
	case typed.Get("previewed") != previewMark(edited):
		return h.showEdit(c, http.StatusOK, e, &edited, approval.Errorf(approval.Conflict, "Nothing was done: this is no longer the change that you were shown. Check it again."))
	}
	d := postedDecision(c, approval.Edit)
	d.Arguments = json.RawMessage(args)
	return h.changeCall(c, again, func() (approval.Call, error) {
		return h.decide(c, d)
	})
}

// refuseEdit says why the edit cannot go on, and gives back what was typed. An attempt
// by someone without the authority still goes to the engine, which refuses it and logs it.
func (h Pages) refuseEdit(c *app.Context, e editing, err error) error {
	refusal, status := app.RefusalOf(err)
	switch code, typed := approval.CodeOf(err), c.Request().PostForm; {
	case code == approval.Forbidden || code == approval.NotFound:
		d := postedDecision(c, approval.Edit)
		d.Arguments = json.RawMessage("[]") // not arguments of any tool
		_, err = h.Engine.Decide(c.Ctx(), c.Actor, c.Param("id"), d)
		refusal, status = app.RefusalOf(err)
	case code == approval.Conflict && e.form != nil && typed.Get("step") != "open" && alreadyDone(c, e.Call) == "":
		e.form.Read(e.form.Touched(typed))
		e.obstacle, e.overtaken = refusal.Message, view.Revision(typed.Get("revision")) != e.Call.Revision
		return h.showEdit(c, status, e, nil, nil)
	}
	if refusal == nil {
		return err
	}
	return h.showCall(c, status, refusal)
}

// showEdit draws the form or, given the edited call, the change.
func (h Pages) showEdit(c *app.Context, status int, e editing, edited *approval.Call, refusal *approval.Error) error {
	r := readerOf(c)
	v := templates.EditView{
		Call: r.callRow(e.Call), URL: r.url(view.CallPath(e.Call.ID) + "/edit"), Revision: e.Call.Revision,
		Warning: view.Warning(e.Call, e.Staff), WarningSeen: view.WarningMark(e.Call),
		Words: r.wordsFor(e.Inspection, c.Request().PostForm, refusal),
		Own:   r.isCustomerOf(e.Call), Closed: e.Call.Decision != approval.Pending,
	}
	if e.overtaken {
		v.Current = view.Arguments(c.Policy, e.Call)
	}
	switch {
	case e.overtaken && e.Call.Decision == approval.Pending:
		v.Error = e.obstacle // the form is now of the new revision, so a live update would take a warning away
	case e.obstacle != "":
		v.Obstacle = templates.Message{Tone: templates.Warn, Text: e.obstacle}
	case errorElsewhere(refusal) != "" && !e.form.Refuse(refusal):
		v.Error = refusal.Message
	}
	if edited != nil {
		v.Call.Amount = money.Of(*edited).Format(edited.Amount)
		v.Previewed, v.Approve, v.Request = previewMark(*edited), approveLabel(*edited), view.Request(*edited)
		v.Change = templates.Arguments{List: view.Compare(c.Policy, e.Call, *edited), Old: "Before", New: "After"}
		if e.Staff {
			v.Moves = teamChangeInWords(e.Call, *edited)
		}
	}
	focus, values := e.form.Focus(), view.ValuesOf(c.Policy, e.Call)
	for i, f := range e.form.Fields {
		field := editField(f)
		field.ID, field.Autofocus = "arg-"+strconv.Itoa(i), i == focus && edited == nil
		field.Draft = r.draftKey(e.Call, f.Key())
		if !f.Editable {
			field.Fixed = values.At(f.Path, f.Value)
		}
		v.Fields = append(v.Fields, field)
	}
	return h.renderBesideList(c, status, v.Call, templates.InboxView{Edit: &v})
}
