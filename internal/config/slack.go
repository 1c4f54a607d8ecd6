package config

import (
	"cmp"
	"strings"

	"countersign/internal/approval"
)

// Slack is the incoming webhooks of channels, an app, or both.
type Slack struct {
	WebhookURL string
	TeamURLs   map[string]string // by team, in place of WebhookURL
	App        *SlackApp
}

// SlackApp sends direct messages, and hears of their buttons by Socket Mode.
type SlackApp struct {
	BotToken, AppToken string
	APIURL             string // ends with a slash
}

func readSlack(v value) Slack {
	o := v.object()
	defer o.close()
	s, webhook := Slack{App: readSlackApp(o), TeamURLs: readTeamURLs(o.get("webhook_urls"))}, o.get("webhook_url")
	if s.App == nil && len(s.TeamURLs) == 0 {
		webhook = webhook.required("the URL of an incoming webhook, unless you set webhook_urls, or bot_token and app_token")
	}
	s.WebhookURL = webhook.url()
	return s
}

func readTeamURLs(v value) map[string]string {
	urls, written := map[string]string{}, map[string]string{}
	for _, e := range v.entries() {
		team := approval.TeamName(e.key)
		if team == "" {
			v.fail("has a key that is not a team's name; calls without a team go to webhook_url")
		} else if first, twice := written[team]; twice {
			e.fail("is the same team as %q; keep one of them", first)
		}
		urls[team], written[team] = e.required("the URL of the team's incoming webhook").url(), e.key
	}
	return urls
}

func readSlackApp(o *object) *SlackApp {
	bot, app, api := o.get("bot_token"), o.get("app_token"), o.get("api_url")
	if !bot.set() && !app.set() && !api.set() {
		return nil
	}
	return &SlackApp{
		BotToken: bot.required("the app's bot token, xoxb-...").slackToken("xoxb-", "xapp-"),
		AppToken: app.required("an app-level token with the scope connections:write, xapp-...").slackToken("xapp-", "xoxb-"),
		APIURL:   strings.TrimRight(cmp.Or(api.url(), "https://slack.com/api"), "/") + "/",
	}
}

// slackToken catches the two tokens in each other's place, and a variable that is set to nothing.
func (v value) slackToken(prefix, other string) string {
	token := v.headerValue()
	if token == "" && !v.blank() {
		v.fail("is empty; set its variable to the token that starts with %s", prefix)
	} else if strings.HasPrefix(token, other) {
		v.fail("starts with %s, and must be the token that starts with %s", other, prefix)
	}
	return token
}
