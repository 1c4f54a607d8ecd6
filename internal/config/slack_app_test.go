package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/config"
)

const slackTokens = `bot_token: "xoxb-${SECRET}", app_token: xapp-` + secret

func withSlack(keys string) string { return "notify: {slack: {" + keys + "}}\n" }

func TestTheSlackAppIsRead(t *testing.T) {
	for keys, apiURL := range map[string]string{
		slackTokens: "https://slack.com/api/",
		slackTokens + `, api_url: "http://slack.test/api"`:                "http://slack.test/api/",
		slackTokens + `, api_url: "http://slack.test/api/"`:               "http://slack.test/api/",
		slackTokens + `, webhook_url: "http://slack.test/hook"`:           "https://slack.com/api/",
		`bot_token: " xoxb-${SECRET}\n", app_token: "xapp-${SECRET}\r\n"`: "https://slack.com/api/",
	} {
		cfg := parse(t, withSlack(keys))
		assert.Equal(t, &config.SlackApp{BotToken: "xoxb-" + secret, AppToken: "xapp-" + secret, APIURL: apiURL}, cfg.Notify.SlackApp(), keys)
		assert.NotContains(t, string(cfg.Policy()), secret)
	}
	assert.Nil(t, parse(t, withSlack(`webhook_url: "http://slack.test/hook"`)).Notify.SlackApp())
	assert.Nil(t, parse(t, "notify: {}").Notify.SlackApp())
}

func TestMistakesInTheSlackAppAreNamedWithoutItsTokens(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{withSlack(`bot_token: xoxb-TOKEN`), "notify.slack.app_token"},
		{withSlack(`app_token: xapp-TOKEN`), "notify.slack.bot_token"},
		{withSlack(`api_url: "http://slack.test/TOKEN"`), "notify.slack.bot_token"},
		{withSlack(`bot_token: "${EMPTY}", app_token: xapp-TOKEN`), "notify.slack.bot_token: is empty"},
		{withSlack(`bot_token: xapp-TOKEN, app_token: xoxb-TOKEN`), "must be the token that starts with xoxb-"},
		{withSlack(`bot_token: xoxb-TOKEN, app_token: xoxb-TOKEN`), "must be the token that starts with xapp-"},
		{withSlack(`bot_token: "xoxb-TOKEN\nmore", app_token: xapp-TOKEN`), "must be one line"},
		{withSlack(`bot_token: [xoxb-TOKEN], app_token: xapp-TOKEN`), "notify.slack.bot_token"},
		{withSlack(`bot_tokn: xoxb-TOKEN, app_token: xapp-TOKEN`), `did you mean "bot_token"`},
		{withSlack(`bot_token:xoxb-TOKEN, app_token: xapp-TOKEN`), "bot_token"},
		{withSlack(slackTokens + `, bot_token: xoxb-TOKEN`), "bot_token"},
		{withSlack(slackTokens + `, api_url: xoxb-TOKEN`), "notify.slack.api_url: must be a URL"},
		{"notify: {slack: xoxb-TOKEN}", "notify.slack"},
	} {
		_, problems := problemsOf(t, strings.ReplaceAll(c.text, "TOKEN", secret))
		assert.ErrorContains(t, problems, c.want, c.text)
		assert.NotContains(t, problems.Error(), secret, c.text)
	}
}

func TestPageOnlyIsForRulesThatHoldACall(t *testing.T) {
	rule := func(keys string) string {
		return "tools: {t: {external: true}}\nrules: [{name: r, tools: [t], " + keys + "}]"
	}
	for _, then := range []string{"review", "confirm"} {
		cfg := parse(t, rule("page_only: true, then: "+then))
		assert.True(t, cfg.Rules[0].PageOnly)
		assert.Contains(t, string(cfg.Policy()), `"page_only":true`)
	}
	assert.Equal(t, parse(t, rule("then: allow")).Policy(), parse(t, rule("then: allow, page_only: false")).Policy())
	for keys, want := range map[string]string{
		"then: allow, page_only: true":   "page_only: does nothing with then: allow",
		"then: block, page_only: true":   "page_only: does nothing with then: block",
		"then: review, page_only: maybe": "page_only: must be true or false",
	} {
		_, problems := problemsOf(t, rule(keys))
		assert.ErrorContains(t, problems, want)
	}
}
