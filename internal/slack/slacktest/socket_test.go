package slacktest_test

import (
	"testing"

	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/slack/slacktest"
)

// listen runs an app that hands on each interaction. It acknowledges all but a press of "ignored", and refuses the
// reason "bad".
func listen(t *testing.T, api *slack.Client) <-chan slack.InteractionCallback {
	socket, received := socketmode.New(api), make(chan slack.InteractionCallback, 10)
	go func() { _ = socket.RunContext(t.Context()) }() // It ends with the test.
	go func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case event := <-socket.Events:
				c, ok := event.Data.(slack.InteractionCallback)
				if !ok {
					continue
				}
				received <- c
				switch {
				case c.View.State != nil && c.View.State.Values["reason"]["text"].Value == "bad":
					assert.NoError(t, socket.Ack(*event.Request, slack.NewErrorsViewSubmissionResponse(map[string]string{"reason": "No"})))
				case c.View.State != nil || c.ActionCallback.BlockActions[0].ActionID != "ignored":
					assert.NoError(t, socket.Ack(*event.Request))
				}
			}
		}
	}()
	return received
}

func ask(t *testing.T, s *slacktest.Server, api *slack.Client, user string) slacktest.Message {
	require.NoError(t, post(api, user, slack.MsgOptionBlocks(slack.NewActionBlock("", button("go", "7"), button("ignored", "")))))
	return s.Messages(user)[0]
}

func reasonDialog(title string) slack.ModalViewRequest {
	input := slack.NewInputBlock("reason", plain("Reason"), nil, slack.NewPlainTextInputBlockElement(nil, "text"))
	return slack.ModalViewRequest{
		Type: slack.VTModal, Title: plain(title), Submit: plain("Send"), PrivateMetadata: "7",
		Blocks: slack.Blocks{BlockSet: []slack.Block{input}},
	}
}

func TestPressAndRespond(t *testing.T) {
	t.Parallel()
	s, api, ada := start(t)
	received, m := listen(t, api), ask(t, s, api, ada)
	p := s.Press(ada, m, "go")
	c := <-received
	require.Equal(t, []string{ada, m.Channel, m.TS, "7"}, []string{c.User.ID, c.Channel.ID, c.Container.MessageTs, c.ActionCallback.BlockActions[0].Value})
	for _, end := range []func(){s.Disconnect, s.Drop} {
		end()
		require.True(t, s.Redeliver(p).Acked)
		require.Equal(t, c.TriggerID, (<-received).TriggerID)
	}

	require.NoError(t, post(api, "", slack.MsgOptionResponseURL(c.ResponseURL, slack.ResponseTypeEphemeral), slack.MsgOptionText("one", false)))
	require.Equal(t, []string{"one"}, s.Answers(ada))
	replacement := &slack.WebhookMessage{Text: "new", ReplaceOriginal: true}
	for range 4 {
		require.NoError(t, slack.PostWebhook(c.ResponseURL, replacement))
	}
	require.ErrorContains(t, slack.PostWebhook(c.ResponseURL, replacement), "404")
	require.Equal(t, "new", s.Messages(ada)[0].Text())
}

func TestDialogs(t *testing.T) {
	t.Parallel()
	s, api, ada := start(t)
	received := listen(t, api)
	s.Press(ada, ask(t, s, api, ada), "go")
	trigger := (<-received).TriggerID
	_, err := api.OpenView(trigger, reasonDialog("A title of 25 characters."))
	require.EqualError(t, err, "invalid_arguments")
	require.Len(t, s.TakeFaults(), 1)
	_, err = api.OpenView(trigger, reasonDialog("Reject"))
	require.NoError(t, err)
	_, err = api.OpenView(trigger, reasonDialog("Reject"))
	require.EqualError(t, err, "exchanged_trigger_id")

	require.Equal(t, map[string]string{"reason": "No"}, s.Submit(ada, s.Dialogs(ada)[0], "bad").Errors)
	require.Equal(t, "7", (<-received).View.PrivateMetadata)
	require.True(t, s.Submit(ada, s.Dialogs(ada)[0], "good").Acked)
	require.Empty(t, s.Dialogs(ada))
}

func TestThreeSecondsPass(t *testing.T) {
	t.Parallel()
	s, api, ada := start(t)
	received := listen(t, api)
	require.False(t, s.Press(ada, ask(t, s, api, ada), "ignored").Acked)
	require.Equal(t, []string{"block_actions was not acknowledged within 3s"}, s.TakeFaults())
	_, err := api.OpenView((<-received).TriggerID, reasonDialog("Reject"))
	require.EqualError(t, err, "expired_trigger_id")
}

func TestTicketsAndConnectionLimit(t *testing.T) {
	t.Parallel()
	s, api, _ := start(t)
	firstFrame := func(url string) string {
		conn, response, err := websocket.DefaultDialer.DialContext(t.Context(), url, nil)
		require.NotNil(t, response)
		defer response.Body.Close()
		if err != nil {
			return response.Status
		}
		t.Cleanup(func() { assert.NoError(t, conn.Close()) })
		var frame socketmode.Request
		require.NoError(t, conn.ReadJSON(&frame))
		return frame.Type
	}
	ticket := func() string {
		_, url, err := api.StartSocketModeContext(t.Context())
		require.NoError(t, err)
		return url
	}
	for range 10 {
		url := ticket()
		require.Equal(t, "hello", firstFrame(url))
		require.Equal(t, "401 Unauthorized", firstFrame(url))
	}
	require.Equal(t, "disconnect", firstFrame(ticket()))
	require.Equal(t, 10, s.Connections())
}
