// Package slack is what the gate knows of Slack: its Web API, its socket, and
// how much of a call a message can show. It alone imports slack-go.
package slack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	slackgo "github.com/slack-go/slack"

	"countersign/internal/config"
)

const requestTimeout = 15 * time.Second

// Method is one of the Web API's. Slack limits each by itself.
type Method string

// The methods that the app uses.
const (
	AuthTest       Method = "auth.test"
	LookUpByEmail  Method = "users.lookupByEmail"
	PostMessage    Method = "chat.postMessage"
	UpdateMessage  Method = "chat.update"
	userInfo       Method = "users.info"
	postEphemeral  Method = "chat.postEphemeral"
	openView       Method = "views.open"
	openConnection Method = "apps.connections.open"
)

// Client is one app in one workspace. It is safe for concurrent use.
type Client struct {
	app       config.SlackApp
	http      *http.Client
	api       *slackgo.Client
	workspace atomic.Pointer[string] // once it is known
}

// New does no I/O.
func New(app config.SlackApp) *Client {
	web := &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{app: app, http: web, api: slackgo.New(app.BotToken,
		slackgo.OptionAppLevelToken(app.AppToken), slackgo.OptionAPIURL(app.APIURL), slackgo.OptionHTTPClient(web))}
}

// ErrNotMember is for an address or a user that Slack does not know, a guest, a bot, or someone of another workspace.
var ErrNotMember = errors.New("no full, active member of the Slack workspace has this email")

// MemberWith returns the id of the member who has an email.
func (c *Client) MemberWith(ctx context.Context, email string) (string, error) {
	user, err := c.api.GetUserByEmailContext(ctx, email)
	if err := c.requireMember(ctx, user, c.failure(LookUpByEmail, err)); err != nil {
		return "", err
	}
	return user.ID, nil
}

// EmailOf returns a member's email, as Slack has it now.
func (c *Client) EmailOf(ctx context.Context, member string) (string, error) {
	user, err := c.api.GetUserInfoContext(ctx, member)
	if err := c.requireMember(ctx, user, c.failure(userInfo, err)); err != nil {
		return "", err
	}
	return user.Profile.Email, nil
}

// requireMember takes the result of a lookup.
func (c *Client) requireMember(ctx context.Context, u *slackgo.User, failure error) error {
	if hasCode(failure, "users_not_found", "user_not_found", "user_not_visible") {
		return ErrNotMember
	} else if failure != nil {
		return failure
	}
	workspace, err := c.workspaceID(ctx)
	belongs := u.TeamID == workspace || slices.Contains(u.Enterprise.Teams, workspace) // in an Enterprise Grid, people belong to several
	switch {
	case err != nil:
		return err
	case !belongs, u.IsStranger, u.IsRestricted, u.IsUltraRestricted, u.Deleted, u.IsInvitedUser, u.IsBot, u.IsAppUser:
		return ErrNotMember
	}
	return nil
}

func (c *Client) workspaceID(ctx context.Context) (string, error) {
	if known := c.workspace.Load(); known != nil {
		return *known, nil
	}
	bot, err := c.api.AuthTestContext(ctx)
	if err != nil {
		return "", c.failure(AuthTest, err)
	}
	if bot.TeamID == "" {
		return "", fmt.Errorf("%s names no workspace", AuthTest)
	}
	c.workspace.Store(&bot.TeamID)
	return bot.TeamID, nil
}

// Place is where a message stands.
type Place struct{ Channel, TS string }

// Send starts a direct message to a member.
func (c *Client) Send(ctx context.Context, member string, m Message) (at Place, err error) {
	at.Channel, at.TS, err = c.api.PostMessageContext(ctx, member, m.posted()...)
	return at, c.failure(PostMessage, err)
}

// Reply posts in a message's thread.
func (c *Client) Reply(ctx context.Context, to Place, m Message) error {
	_, _, err := c.api.PostMessageContext(ctx, to.Channel, append(m.posted(), slackgo.MsgOptionTS(to.TS))...)
	return c.failure(PostMessage, err)
}

// Update replaces a message. That notifies nobody.
func (c *Client) Update(ctx context.Context, at Place, m Message) error {
	_, _, _, err := c.api.UpdateMessageContext(ctx, at.Channel, at.TS, m.content()...)
	return c.failure(UpdateMessage, err)
}
