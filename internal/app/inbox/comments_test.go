package inbox_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestAskingAndAnsweringWithoutJavaScript(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	call := s.Propose("us", "issue_refund", apptest.RefundOn("EU-1", "3000"))
	eu, requester, path := pagetest.SignedIn(t, s, "eu"), pagetest.SignedIn(t, s, "us"), pagetest.PageOfCall(call)
	ask := func(c *pagetest.Client, written, text string) pagetest.Reply {
		return c.Post(path+"/ask?team=eu", "written", written, "text", text)
	}
	assert.Contains(t, eu.Get(path).Text(), "The requester sees it, with your email address. The AI model does not.")
	assert.Contains(t, ask(eu, "0", " ").Text(), "Write something first.")
	long := strings.Repeat("x", approval.MaxReason+1)
	assert.Contains(t, ask(eu, "0", long).Body, long+"</textarea>")

	for range 2 {
		assert.Equal(t, path+"?team=eu#comments", ask(eu, "0", "Which <b>desk</b>?").Location)
	}
	require.Len(t, s.Call(call.ID).Comments, 1)
	assert.Contains(t, eu.Get("/inbox").Text(), "Order: EU-1 Asked, no answer yet")
	assert.Regexp(t, `A question for you .* Which <b>desk</b>\? Answer Your answer`, requester.Get(path).Text())
	require.Equal(t, http.StatusSeeOther, ask(requester, "0", "The oak one.").Status)
	page := eu.Get("/inbox")
	assert.Contains(t, page.Text(), "Order: EU-1 Requester answered")
	ask(eu, page.Hidden("written"), "Which <b>desk</b>?")
	assert.Len(t, s.Call(call.ID).Comments, 3, "the same words, meant again")
	audited := pagetest.SignedIn(t, s, "auditor").Get(path)
	assert.Contains(t, audited.Text(), "The oak one.")
	assert.NotContains(t, audited.Body, "comment-form")

	s.Decide("eu2", call.ID, apptest.Reject(""))
	late := ask(eu, "2", "Too late")
	assert.Equal(t, http.StatusConflict, late.Status)
	assert.Regexp(t, `Too late What you wrote was not sent\. [^.]*eu2@example`, late.Text())
	assert.NotContains(t, late.Text(), "Send question")
}

func TestAnAnswerArrivesWhileTheReviewerTypes(t *testing.T) {
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	call, other := refundOn(s, "EU-1", "3000"), refundOn(s, "EU-2", "4000")
	s.Comment("eu2", other.ID, "Do you have a photo?")
	tab := pagetest.WindowOf(t, s, "eu", "/inbox?team=eu")
	tab.Latency(200 * time.Millisecond)
	tab.Type("#reason", "Fine by me")
	tab.Press(kb.Escape + "qWhich desk?")
	tab.Leave(func() { tab.Press(kb.Enter, chromedp.ModifierCtrl) })
	tab.WaitText("Which desk?")
	assert.Empty(t, browser.Eval[string](tab, `document.getElementById("comment-text").value`))

	tab.Click("#to-comments")
	tab.Press("And the col")
	s.Comment("customer", call.ID, "The oak one.")
	tab.WaitText("The oak one.")
	tab.Wait(`document.getElementById("row-` + call.ID + `").innerText.includes("Requester answered")`)
	tab.Press("our?")
	assert.Equal(t, "And the colour?", browser.Eval[string](tab, `document.activeElement.value`))
	pagetest.Inspect(tab, "comments", "Read the answer")

	tab.Press(kb.Escape + "j")
	waitForCall(tab, other)
	tab.Back()
	waitForCall(tab, call)
	tab.Wait(`document.querySelector("#ask[open] textarea")?.value === "And the colour?"`)
	assert.Equal(t, pagetest.PageOfCall(call)+"?team=eu", tab.Path())
	s.Comment("customer", call.ID, "Please hurry.")
	tab.WaitText("Please hurry.")
	tab.Click("#approve")
	decided := s.Finished(call.ID)
	assert.Equal(t, "Fine by me", decided.Reviews[0].Reason)
	assert.Len(t, decided.Comments, 3)

	waitForCall(tab, other)
	tab.Click("#to-comments")
	tab.Press("Of the b")
	s.Decide("eu2", other.ID, apptest.Reject(""))
	tab.WaitText("Rejected by eu2@example.com")
	tab.Press("ack?")
	tab.Leave(func() { tab.Press(kb.Enter, chromedp.ModifierCtrl) })
	tab.WaitText("What you wrote was not sent.")
	assert.Equal(t, "Of the back?", browser.Eval[string](tab, `document.getElementById("comment-text").value`))
}
