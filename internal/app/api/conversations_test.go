package api_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
)

type listed struct {
	ID, Agent, Requester, Via, Title string
	Unseen                           bool
}

type conversationPage struct {
	Conversations []listed
	Next          string
}

func listOf(t *testing.T, c apptest.Client, query string) conversationPage {
	t.Helper()
	return bodyOf[conversationPage](t, http.StatusOK, do(t, c, "GET /conversations?"+query, ""))
}

func (p conversationPage) ids() (ids []string) {
	for _, c := range p.Conversations {
		ids = append(ids, c.ID)
	}
	return ids
}

func TestTheListOfOwnConversations(t *testing.T) {
	onBoth(t, twoSites, func(t *testing.T, d door) {
		app := d.as("app")
		start := func(c apptest.Client, agent, onBehalfOf string) string {
			d.Advance(time.Second)
			return ok(c.Waiting().Send(t.Context(), apptest.NewRun{Agent: agent, OnBehalfOf: onBehalfOf, Message: "Hello."}))(t).ConversationID
		}
		first, own, sales := start(app, "support", "u1"), start(app, "support", ""), start(app, "sales", "u1")
		foreign, itself := start(app, "support", "pat@bücher.example"), start(d.guest(apptest.Email("app")), "", "")
		staff := start(d.as("manager"), "support", "")
		d.Ask(apptest.Refund("5000"))

		for query, want := range map[string][]string{
			"":                                    {itself, foreign, sales, own, first},
			"agent=Sales":                         {sales},
			"agent=nobody":                        nil,
			"requester=u1":                        {sales, first},
			"requester=u1&agent=support":          {first},
			"requester=App@example.com":           {itself, own},
			"requester=pat@xn--bcher-kva.example": {foreign},
			"requester=manager@example.com":       nil,
			"requester=%00&agent=%ff":             nil,
		} {
			assert.Equal(t, want, listOf(t, app, query).ids(), query)
		}
		assert.Equal(t, []listed{{first, "support", "u1", apptest.Email("app"), "Hello.", true}}, listOf(t, d.guest("u1"), "requester=u1").Conversations)
		assert.Equal(t, []string{staff}, listOf(t, d.as("manager"), "").ids())
		assert.Empty(t, listOf(t, d.as("auditor"), "").Conversations)
		for _, query := range []string{"limit=0", "after=x", "unseen=true"} {
			assert.Equal(t, http.StatusBadRequest, do(t, app, "GET /conversations?"+query, "").Status, query)
		}

		page := listOf(t, app, "agent=support&limit=2")
		assert.Equal(t, []string{own, first}, listOf(t, app, "agent=support&after="+page.Next).ids())

		page = listOf(t, app, "limit=2")
		paged := page.ids()
		start(app, "support", "u9")
		ok(app.Waiting().Send(t.Context(), apptest.NewRun{ConversationID: first, Message: "More."}))(t)
		for page.Next != "" {
			page = listOf(t, app, "limit=2&after="+url.QueryEscape(page.Next))
			paged = slices.Concat(paged, page.ids())
		}
		assert.Equal(t, []string{itself, foreign, sales, own, first}, paged, "whatever happens meanwhile")
	})
}

func TestTheRequesterOrTheirApplicationClearsTheBadge(t *testing.T) {
	d := newDoor(t)
	guest := d.guest("u1")
	id := ok(guest.Waiting().Send(t.Context(), hello()))(t).ConversationID
	unseen := func() bool { return listOf(t, guest, "").Conversations[0].Unseen }
	for _, c := range []apptest.Client{guest, d.as("app")} {
		ok(c.Conversation(t.Context(), id))(t)
		assert.Equal(t, http.StatusForbidden, do(t, d.as("auditor"), "POST /conversations/"+id+"/seen", "").Status)
		require.True(t, unseen())
		for range 2 {
			assert.False(t, bodyOf[listed](t, http.StatusOK, do(t, c, "POST /conversations/"+id+"/seen", "")).Unseen)
		}
		assert.False(t, unseen())
		ok(guest.Waiting().Send(t.Context(), apptest.NewRun{ConversationID: id, Message: "More."}))(t)
	}
}
