package chat

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/a-h/templ"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/static"
	"countersign/web/templates"
)

func embedScript(c *app.Context) error {
	static.ServeFile(c.Response(), c.Request(), "embed.js")
	return nil
}

// embedFrame knows of nobody. Its script gets a token from the host page, and asks for the chat's pages with that.
func embedFrame(c *app.Context) error {
	name := c.Policy.Config.AgentNamed(c.Param("agent"))
	origins := c.Policy.Agent(name).Embed.Origins
	if len(origins) == 0 {
		return approval.Errorf(approval.NotFound, "No agent of this name has embed.origins.")
	}
	c.AllowFraming(origins)
	return c.Part(http.StatusOK, templates.EmbedFrame(templates.EmbedView{
		Agent: name, Title: c.Policy.AgentTitle(name), Origins: origins, Live: templates.Live{Stream: view.NewsStream},
	}))
}

// quietAfter is when a closed chat stops listening for news. Each page of a site asks once, but most visitors await none.
const quietAfter = 24 * time.Hour

// newsFeed keeps a guest's badge current, and marks nothing as seen.
func (h Pages) newsFeed(actor approval.Actor, at place) app.Feed {
	at.after = ""
	return app.Feed{Topics: []live.Topic{live.Chats(actor.ID())}, Lag: app.CountsLag, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		list, err := h.list(ctx, reader{actor, p}, at)
		return []templ.Component{templates.News(h.news(list))}, err
	}}
}

func (h Pages) news(list templates.ChatListView) templates.NewsView {
	news, now := templates.NewsView{Quiet: true}, h.Inbox.Now()
	for _, row := range list.Rows {
		if row.Mark.Text != "" && !row.Current {
			news.Count++
		}
		news.Quiet = news.Quiet && now.Sub(row.At) >= quietAfter
	}
	return news
}

// newsMark stands for a conversation's latest news.
func newsMark(chat inbox.Chat) string { return strconv.FormatInt(chat.UpdatedAt.UnixMicro(), 10) }

func (h Pages) markSeen(c *app.Context) error {
	chat, err := h.Inbox.Chat(c.Ctx(), c.Actor, c.Param("id"))
	if err == nil && c.QueryParam("news") == newsMark(chat) {
		err = h.Conversations.MarkSeen(c.Ctx(), c.Actor, chat.Conversation)
	}
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusOK)
}
