package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
)

func channelsOf(c approval.Call) (channels []approval.Channel) {
	for _, r := range c.Reviews {
		channels = append(channels, r.Channel)
	}
	return channels
}

func TestEveryReviewByATokenHasTheChannelAPI(t *testing.T) {
	d := teamsDoor(t)
	eu, byToken := d.as("eu"), []approval.Channel{approval.ChannelAPI}
	for _, review := range []engine.NewReview{apptest.Approve(), apptest.Reject("No."), apptest.Edit(apptest.RefundOn("EU-1", "2500")), apptest.ApproveStanding("3000", 1)} {
		assert.Equal(t, byToken, channelsOf(ok(eu.Decide(t.Context(), d.refundOn(t, "EU-1", "3000").ID, review))(t)), review.Action)
	}
	assert.Equal(t, []approval.Channel{approval.ChannelStanding}, channelsOf(d.refundOn(t, "EU-1", "2600")))

	own := d.Propose("customer", "close_account", `{}`)
	assert.Equal(t, byToken, channelsOf(ok(d.as("customer").Decide(t.Context(), own.ID, apptest.Approve()))(t)))

	run := d.Ask(apptest.Refund("3000"), apptest.Refund("4000"))
	ok(d.as("director").Resume(t.Context(), run.ID, map[string]engine.NewReview{run.Calls[0].ID: apptest.Approve(), engine.Rest: apptest.Reject("")}))(t)
	for _, c := range run.Calls {
		assert.Equal(t, byToken, channelsOf(d.Call(c.ID)))
	}
}

func TestAClientCannotChooseItsChannel(t *testing.T) {
	d := teamsDoor(t)
	c := d.refundOn(t, "EU-1", "3000")
	refusal := do(t, d.as("eu"), "POST /calls/"+c.ID+"/decision", `{"action":"approve","channel":"page"}`)
	assert.Contains(t, string(refusal.Body), "channel")
	assert.Empty(t, d.Call(c.ID).Reviews)
}

func TestAReviewOfTheFirstReleaseHasANullChannel(t *testing.T) {
	d := teamsDoor(t)
	c := d.Decide("eu", d.refundOn(t, "EU-1", "3000").ID, apptest.Reject("No."))
	_, err := d.Database.Raw(t).Exec(`UPDATE calls SET reviews = json_remove(reviews, '$[0].channel')`)
	require.NoError(t, err)
	got := bodyOf[struct{ Reviews []map[string]json.RawMessage }](t, http.StatusOK, do(t, d.as("eu"), "GET /calls/"+c.ID, ""))
	assert.JSONEq(t, "null", string(got.Reviews[0]["channel"]))
}

func TestWebhooksCarryTheChannel(t *testing.T) {
	t.Parallel()
	bodies := make(chan []byte, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		bodies <- body
	}))
	t.Cleanup(hook.Close)
	d := door{apptest.New(t, dbtest.SQLite(t), `notify: {webhooks: [{url: "`+hook.URL+`", secret: whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}]}`)}
	ok(d.as("manager").Decide(t.Context(), d.refundOn(t, "A1", "3000").ID, apptest.Reject("No.")))(t)

	var event struct {
		Type string
		Data approval.Call
	}
	for event.Type != "call.decided" {
		select {
		case body := <-bodies:
			require.NoError(t, json.Unmarshal(body, &event))
		case <-time.After(apptest.Patience):
			t.Fatal("no call.decided arrived")
		}
	}
	assert.Equal(t, []approval.Channel{approval.ChannelAPI}, channelsOf(event.Data))
}
