// Package view puts a call into the words and values that several pages show.
package view

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// NewsStream is the event stream of a guest's page that has nothing live but their badge.
const NewsStream = "/chat/events?news"

// CallPath returns the address of a call's page.
func CallPath(id string) string { return "/calls/" + url.PathEscape(id) }

// StandingPath returns the address of a standing approval or, without an id, of their list.
func StandingPath(id string) string {
	if id == "" {
		return "/inbox/standing-approvals"
	}
	return "/inbox/standing-approvals/" + url.PathEscape(id)
}

// ChatPath returns the address of a conversation or, without an id, of a new one.
func ChatPath(conversationID string) string {
	if conversationID == "" {
		return "/chat"
	}
	return "/chat/" + url.PathEscape(conversationID)
}

// Row returns a call as a list shows it.
func Row(p *policy.Snapshot, c approval.Call) templates.CallRow {
	row := templates.CallRow{
		ID: c.ID, URL: CallPath(c.ID), Title: p.ToolTitle(c.Tool), Summary: Summary(p, c),
		Requester: c.Requester, Via: c.Via, Decision: c.Decision, Outcome: c.Outcome, At: c.RequestedAt,
	}
	if c.Amount != "" {
		row.Amount = money.Of(c).Format(c.Amount)
	}
	if c.Decision == approval.Pending {
		row.Due, row.Warned = c.ExpiresAt, Warning(c, false).Text != ""
		if c.ApprovalsNeeded > 1 {
			row.Progress = fmt.Sprintf("%d of %d approvals", len(c.Approvals()), c.ApprovalsNeeded)
		}
	}
	return row
}

// Metadata returns what the caller attached to a call, by key.
func Metadata(c approval.Call) []templates.Argument { return byKey(c.Metadata) }

// Profile returns what the application says of a call's requester, by key.
func Profile(c approval.Call) []templates.Argument { return byKey(c.Profile) }

func byKey(texts map[string]string) []templates.Argument {
	var list []templates.Argument
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		list = append(list, templates.Argument{Label: key, Value: templates.Value{Text: texts[key]}})
	}
	return list
}
