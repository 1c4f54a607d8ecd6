package slack

import (
	"context"
	"fmt"
	"strings"

	slackgo "github.com/slack-go/slack"

	"countersign/internal/approval"
)

const (
	reasonInput = "reason"
	maxReason   = approval.MaxReason / 4 // in characters, of up to four bytes
)

// Press is a person pressing Approve or Reject, or sending the dialog that Reject opens.
type Press struct {
	Member string // Slack's id of whoever pressed
	Action approval.Action
	Target
	NeedsReason bool   // it is Reject in the message, and decides nothing yet
	Reason      string // from the dialog
	Delivery    string // equal if Slack delivers it again

	channel, responseURL, trigger string
}

// pressOf reports false for anything else, such as Open.
func pressOf(in slackgo.InteractionCallback, payload []byte) (p Press, ok bool) {
	p = Press{Member: in.User.ID, Delivery: approval.Hash(string(payload)), trigger: in.TriggerID}
	var target string
	switch actions := in.ActionCallback.BlockActions; {
	case in.Type == slackgo.InteractionTypeBlockActions && len(actions) == 1:
		p.Action, target = approval.Action(actions[0].ActionID), actions[0].Value
		p.NeedsReason, p.channel, p.responseURL = p.Action == approval.Reject, in.Channel.ID, in.ResponseURL
	case in.Type == slackgo.InteractionTypeViewSubmission && in.View.CallbackID == string(approval.Reject):
		p.Action = approval.Reject
		target, p.channel, _ = strings.Cut(in.View.PrivateMetadata, " ")
		if in.View.State != nil {
			p.Reason = in.View.State.Values[reasonInput][reasonInput].Value
		}
	}
	p.Target, ok = parseTarget(target)
	return p, ok && (p.Action == approval.Approve || p.Action == approval.Reject)
}

// AskReason opens the dialog for a rejection. Slack allows that for three seconds after the press.
func (c *Client) AskReason(ctx context.Context, p Press, title string) error {
	reason := slackgo.NewInputBlock(reasonInput, plain("Reason"), plain("The requester and the agent will see it."),
		slackgo.NewPlainTextInputBlockElement(nil, reasonInput).WithMultiline(true).WithMaxLength(maxReason)).WithOptional(true)
	_, err := c.api.OpenViewContext(ctx, p.trigger, slackgo.ModalViewRequest{
		Type: slackgo.VTModal, CallbackID: string(approval.Reject), PrivateMetadata: fmt.Sprintf("%s %s", p.Target, p.channel),
		Title: plain("Reject this call"), Submit: plain("Reject"), Close: plain("Cancel"),
		Blocks: slackgo.Blocks{BlockSet: []slackgo.Block{paragraph(title), reason}},
	})
	return c.failure(openView, err)
}

// Answer is shown only to whoever pressed. It may quote their reason, which a closed dialog would lose.
func (c *Client) Answer(ctx context.Context, p Press, text, reason string) error {
	text = approval.Prefix(text, maxSection/len("&amp;"))
	blocks := []slackgo.Block{paragraph(text)}
	if reason != "" && length(reason) <= maxSection {
		blocks = append(blocks, caption("Your reason"), paragraph(reason))
	}
	if p.responseURL == "" { // a dialog has none
		_, err := c.api.PostEphemeralContext(ctx, p.channel, p.Member, content(text, blocks)...)
		return c.failure(postEphemeral, err)
	}
	err := slackgo.PostWebhookCustomHTTPContext(ctx, p.responseURL, c.http, &slackgo.WebhookMessage{
		ResponseType: slackgo.ResponseTypeEphemeral, Text: summary(text), Blocks: &slackgo.Blocks{BlockSet: blocks},
	})
	return c.failure("response_url", err)
}
