package slacktest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slack-go/slack"
	"github.com/stretchr/testify/require"

	"countersign/internal/slack/slacktest"
)

func client(s *slacktest.Server, token string) *slack.Client {
	return slack.New(token, slack.OptionAPIURL(s.URL), slack.OptionAppLevelToken(slacktest.AppToken))
}

func start(t *testing.T, scopes ...string) (*slacktest.Server, *slack.Client, string) {
	s := slacktest.New(t, scopes...)
	return s, client(s, slacktest.BotToken), s.AddUser(slacktest.User{Email: "ada@example.com"}).ID
}

func plain(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}

func section(text *slack.TextBlockObject) slack.Block { return slack.NewSectionBlock(text, nil, nil) }

func button(id, value string) *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement(id, value, plain("Go"))
}

func post(api *slack.Client, channel string, options ...slack.MsgOption) error {
	_, _, err := api.PostMessage(channel, options...)
	return err
}

func TestTokensScopesAndUsers(t *testing.T) {
	t.Parallel()
	s, api, ada := start(t, "users:read")
	for token, code := range map[string]string{"": "not_authed", "xoxb-other": "invalid_auth", slacktest.AppToken: "not_allowed_token_type"} {
		_, err := client(s, token).AuthTest()
		require.EqualError(t, err, code)
	}
	auth, err := api.AuthTest()
	require.NoError(t, err)
	_, err = api.GetUserByEmail("ada@example.com")
	require.EqualError(t, err, "missing_scope")
	u, err := api.GetUserInfo(ada)
	require.NoError(t, err)
	require.Equal(t, auth.TeamID, u.TeamID)
	require.Empty(t, u.Profile.Email)

	s, api, ada = start(t)
	s.ChangeUser(ada, func(u *slacktest.User) { u.SingleChannelGuest = true })
	u, err = api.GetUserByEmail("Ada@example.com")
	require.NoError(t, err)
	require.True(t, u.IsRestricted && u.IsUltraRestricted && u.IsEmailConfirmed)
	s.ChangeUser(ada, func(u *slacktest.User) { u.Deleted = true })
	_, err = api.GetUserByEmail("ada@example.com")
	require.EqualError(t, err, "users_not_found")

	_, err = api.GetEmoji()
	require.EqualError(t, err, "unknown_method")
	require.Len(t, s.TakeFaults(), 1)
}

func TestRefusesBadBlocks(t *testing.T) {
	t.Parallel()
	long := func(n int) string { return strings.Repeat("é", n) }
	confirm := slack.NewConfirmationBlockObject(plain("Sure?"), plain(long(301)), plain("Yes"), plain("No"))
	for fault, blocks := range map[string][]slack.Block{
		"header length is 151":        {slack.NewHeaderBlock(plain(long(151)))},
		"section text length is 3001": {section(plain(long(3001)))},
		"section text length is 0":    {section(plain(""))},
		"11 fields":                   {slack.NewSectionBlock(nil, slices.Repeat([]*slack.TextBlockObject{plain("a")}, 11), nil)},
		"emoji on mrkdwn":             {section(&slack.TextBlockObject{Type: "mrkdwn", Text: "a", Emoji: new(false)})},
		"verbatim on plain_text":      {section(&slack.TextBlockObject{Type: "plain_text", Text: "a", Verbatim: true})},
		`action_id "a" is repeated`:   {slack.NewActionBlock("", button("a", ""), button("a", ""))},
		`block_id "b" is repeated`:    slices.Repeat([]slack.Block{slack.NewActionBlock("b", button("a", ""))}, 2),
		"value length is 2001":        {slack.NewActionBlock("", button("a", long(2001)))},
		"confirm text length is 301":  {slack.NewActionBlock("", button("a", "").WithConfirm(confirm))},
		"unknown field":               {slack.NewSectionBlock(plain("a"), nil, slack.NewAccessory(button("a", "")))},
		"51 blocks":                   slices.Repeat([]slack.Block{slack.NewDividerBlock()}, 51),
		"msg_blocks_too_long":         slices.Repeat([]slack.Block{section(plain(long(3000)))}, 5),
	} {
		s, api, ada := start(t)
		require.Error(t, post(api, ada, slack.MsgOptionBlocks(blocks...)), fault)
		require.Contains(t, strings.Join(s.TakeFaults(), "\n"), fault)
		require.Empty(t, s.Messages(ada))
	}
}

func TestMessages(t *testing.T) {
	t.Parallel()
	s, api, ada := start(t)
	channel, ts, err := api.PostMessage(ada, slack.MsgOptionBlocks(slack.NewHeaderBlock(plain("a &lt; b")), section(plain("&amp;lt;"))))
	require.NoError(t, err)
	require.NoError(t, post(api, channel, slack.MsgOptionText("reply", false), slack.MsgOptionTS(ts)))
	require.Len(t, s.Messages(ada), 1)
	m := s.Messages(ada)[0]
	require.Equal(t, "a < b\n&lt;", m.Text())
	require.Equal(t, "reply", s.Thread(m)[0].Text())

	update := func(channel, text string) error {
		_, _, _, err := api.UpdateMessage(channel, ts, slack.MsgOptionText(text, false), slack.MsgOptionDisableMarkdown())
		return err
	}
	require.EqualError(t, update(ada, "a"), "channel_not_found")
	require.EqualError(t, update(channel, strings.Repeat("a", 4001)), "msg_too_long")
	require.Len(t, s.TakeFaults(), 1)
	require.NoError(t, update(channel, "*done*"))
	m = s.Messages(ada)[0]
	require.Equal(t, 1, m.Updates)
	require.Equal(t, []string{"*done*"}, m.Markup(), "an update has no mrkdwn=false")
	s.DeleteMessage(m)
	require.EqualError(t, update(channel, "a"), "message_not_found")

	_, err = api.PostEphemeral(channel, s.AddUser(slacktest.User{}).ID, slack.MsgOptionText("a", false))
	require.EqualError(t, err, "user_not_in_channel")
	_, err = api.PostEphemeral(channel, ada, slack.MsgOptionText("only you", false))
	require.NoError(t, err)
	require.Equal(t, []string{"only you"}, s.Answers(ada))
}

func TestMarkup(t *testing.T) {
	t.Parallel()
	const text = "<!here> &lt;!everyone&gt; *b* snake_case_name example.com @channel :tada: 12:30:45"
	object := func(o slack.TextBlockObject) slack.MsgOption {
		o.Text = text
		return slack.MsgOptionBlocks(section(&o))
	}
	top := func(options ...slack.MsgOption) slack.MsgOption {
		return slack.MsgOptionCompose(append(options, slack.MsgOptionText(text, false))...)
	}
	for _, c := range []struct {
		option slack.MsgOption
		want   string
	}{
		{object(slack.TextBlockObject{Type: "mrkdwn"}), "<!here> *b* example.com @channel :tada:"},
		{object(slack.TextBlockObject{Type: "mrkdwn", Verbatim: true}), "<!here> *b* :tada:"},
		{object(slack.TextBlockObject{Type: "plain_text"}), "<!here> :tada:"},
		{object(slack.TextBlockObject{Type: "plain_text", Emoji: new(false)}), "<!here>"},
		{top(), "<!here> *b* example.com :tada:"},
		{top(slack.MsgOptionDisableMarkdown()), "<!here> example.com :tada:"},
		{top(slack.MsgOptionParse(false), slack.MsgOptionLinkNames(true)), "<!here> *b* @channel :tada:"},
	} {
		s, api, ada := start(t)
		require.NoError(t, post(api, ada, c.option))
		require.Equal(t, strings.Fields(c.want), s.Messages(ada)[0].Markup())
	}
}

func TestRateLimits(t *testing.T) {
	t.Parallel()
	s, api, ada := start(t)
	var err error
	for err == nil {
		err = post(api, ada, slack.MsgOptionText("a", false))
	}
	var limited *slack.RateLimitedError
	require.ErrorAs(t, err, &limited)
	require.Equal(t, time.Second, limited.RetryAfter)
	require.Equal(t, 1, s.Limited())
	time.Sleep(limited.RetryAfter)
	require.NoError(t, post(api, ada, slack.MsgOptionText("a", false)))
	require.Empty(t, s.TakeFaults())

	s.Limit("auth.test", time.Minute)
	require.Eventually(t, func() bool {
		_, err := api.AuthTest()
		return err != nil && strings.Contains(strings.Join(s.TakeFaults(), ""), "before Retry-After")
	}, 10*time.Second, 50*time.Millisecond)
}

func TestOutages(t *testing.T) {
	t.Parallel()
	s, api, ada := start(t)
	text := slack.MsgOptionText("a", false)
	s.SetDown(true)
	require.ErrorContains(t, post(api, ada, text), "503")
	s.SetDown(false)
	s.Fail("chat.postMessage", "fatal_error")
	require.EqualError(t, post(api, ada, text), "fatal_error")

	release, done := s.Stall("chat.postMessage"), make(chan error, 1)
	go func() { done <- post(api, ada, text) }()
	require.Eventually(t, func() bool { return len(s.Messages(ada)) == 1 }, 10*time.Second, time.Millisecond)
	require.Empty(t, done)
	release()
	require.NoError(t, <-done)
	require.Equal(t, 3, s.Requests("chat.postMessage"))
}
