package app

import (
	"net/http"
	"strconv"
	"strings"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/httpdoor"
	"countersign/internal/turn"
)

// guestToken returns the chat session's token that the embedded chat sends in place
// of a cookie, or "". Any other Authorization may be a proxy's own.
func guestToken(r *http.Request) string {
	token, err := httpdoor.Bearer(r)
	if err != nil || !account.IsChatToken(token) {
		return ""
	}
	return token
}

// Embedded reports whether the embedded chat asked. Its script does what a browser does for other pages.
func (c *Context) Embedded() bool { return guestToken(c.Request()) != "" }

func refuseGuest(c *Context) error {
	if c.Embedded() {
		return approval.Errorf(approval.Forbidden, "This page is not part of the chat.")
	}
	return nil
}

func requireSessionOrGuest(c *Context) error {
	if !c.Embedded() {
		return requireSession(c)
	}
	actor, err := c.site.deps.Accounts.Guest(c.Ctx(), guestToken(c.Request()))
	switch approval.CodeOf(err) {
	case approval.Unauthenticated:
		return approval.Errorf(approval.Unauthenticated, "You are not signed in to this chat. Reload the page, or sign in again.")
	case approval.RateLimited:
		return approval.Errorf(approval.RateLimited, "That was too much at once. Wait a moment, then try again.")
	}
	if err != nil {
		return err
	}
	if agent := c.Request().Header.Get("Countersign-Agent"); agent != "" && agent != actor.Guest.Agent {
		return approval.Errorf(approval.Forbidden, "This site has given the chat a token for another agent.")
	}
	c.Actor = actor
	c.Actor.Channel = approval.ChannelPage
	// By these frame-session.js knows when to renew, whatever the customer's clock says, and whose drafts it holds.
	left := actor.Guest.ExpiresAt.Sub(c.site.deps.Inbox.Now())
	c.Response().Header().Set("Countersign-Expires-In", strconv.FormatInt(left.Milliseconds(), 10))
	c.Response().Header().Set("Countersign-Guest", actor.Key())
	if writer := c.Request().Header.Get("Countersign-Guest"); writer != "" && writer != actor.Key() {
		return approval.Errorf(approval.Conflict, "Someone else has signed in, so that was not sent.")
	}
	return turn.Begin(c.Ctx(), actor.Key())
}

// AllowFraming lets the origins, and no others, show this answer in a frame.
func (c *Context) AllowFraming(origins []string) {
	header := c.Response().Header()
	header.Del("X-Frame-Options")
	header.Set("Content-Security-Policy", contentPolicy+strings.Join(origins, " "))
}
