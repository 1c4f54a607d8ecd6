package pagetest

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
)

// Reply is a whole response.
type Reply struct {
	Status   int
	Header   http.Header
	Location string
	Body     string
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// Text returns the page's words, with one space between them.
func (r Reply) Text() string {
	return strings.Join(strings.Fields(html.UnescapeString(htmlTag.ReplaceAllString(r.Body, " "))), " ")
}

var copyable = regexp.MustCompile(`(?s)<pre[^>]*>(.*?)</pre>`)

// ToCopy returns the texts that a page offers for copying.
func (r Reply) ToCopy() (texts []string) {
	for _, match := range copyable.FindAllStringSubmatch(r.Body, -1) {
		texts = append(texts, html.UnescapeString(htmlTag.ReplaceAllString(match[1], "")))
	}
	return texts
}

// CookieNamed returns a cookie that the reply must have set.
func (r Reply) CookieNamed(t *testing.T, name string) *http.Cookie {
	t.Helper()
	for _, cookie := range (&http.Response{Header: r.Header}).Cookies() {
		if cookie.Name == name {
			return cookie
		}
	}
	require.FailNow(t, "no cookie "+name)
	return nil
}

var inboxRowID = regexp.MustCompile(`<li id="row-([^"]+)"`)

// RowsIn returns the ids of the calls in an inbox list.
func RowsIn(html string) (ids []string) {
	for _, match := range inboxRowID.FindAllStringSubmatch(html, -1) {
		ids = append(ids, match[1])
	}
	return ids
}

// PageOfCall returns the path of a call's page.
func PageOfCall(c approval.Call) string { return "/calls/" + c.ID }

// PageOfChat returns the path of a run's conversation.
func PageOfChat(r approval.Run) string { return "/chat/" + r.ConversationID }

// Link returns where the link with the id leads, or "" if the page has none.
func (r Reply) Link(id string) string {
	return r.attribute(`<a id="` + regexp.QuoteMeta(id) + `"[^>]* href`)
}

// Hidden returns the value of the first hidden field with the name, or "".
func (r Reply) Hidden(name string) string {
	return r.attribute(`<input type="hidden" name="` + regexp.QuoteMeta(name) + `" value`)
}

func (r Reply) attribute(upToName string) string {
	match := regexp.MustCompile(upToName + `="([^"]*)"`).FindStringSubmatch(r.Body)
	if match == nil {
		return ""
	}
	return html.UnescapeString(match[1])
}
