package browser

import (
	"net/http"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// Click clicks the first visible element that the selector matches.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	b.click(script(`[...document.querySelectorAll(%s)].find(e => e.checkVisibility())`, selector))
}

// ClickText clicks the first visible button, link, summary or label whose words start with the text.
func (b *Tab) ClickText(text string) {
	b.t.Helper()
	b.click(script(`[...document.querySelectorAll("button, a, summary, label")]
		.find(e => e.checkVisibility() && e.innerText.trim().startsWith(%s))`, text))
}

func (b *Tab) click(element string) {
	b.t.Helper()
	at := b.locate(element)
	b.Do(chromedp.MouseClickXY(at[0], at[1]))
}

// DoubleClick clicks the first visible element that the selector matches twice, as in a hurry.
func (b *Tab) DoubleClick(selector string) {
	b.t.Helper()
	at := b.locate(script(`[...document.querySelectorAll(%s)].find(e => e.checkVisibility())`, selector))
	b.Do(chromedp.MouseClickXY(at[0], at[1]), chromedp.Sleep(80*time.Millisecond), chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
}

// Hover moves the pointer onto the first element that the selector matches.
func (b *Tab) Hover(selector string) {
	b.t.Helper()
	at := b.locate(script(`document.querySelector(%s)`, selector))
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]))
}

// locate waits until a pointer could reach the element, and returns where.
func (b *Tab) locate(element string) [2]float64 {
	b.t.Helper()
	b.Wait(`(e => {
		if (!e || e.disabled) return false;
		const reachable = () => {
			const box = e.getClientRects()[0];
			window.testPoint = [box.x + box.width / 2, box.y + box.height / 2];
			return e.contains(document.elementFromPoint(...testPoint));
		};
		return reachable() || (e.scrollIntoView({block: "center"}), reachable());
	})(` + element + `)`)
	return Eval[[2]float64](b, `testPoint`)
}

// Type replaces what a field holds.
func (b *Tab) Type(selector, text string) {
	b.t.Helper()
	b.Wait(script(`(e => e?.checkVisibility() && (e.focus(), e.select(), true))(document.querySelector(%s))`, selector))
	if text == "" {
		b.Press(kb.Backspace)
		return
	}
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// Choose picks the option of a select that has the value.
func (b *Tab) Choose(selector, value string) {
	b.t.Helper()
	b.Wait(script(`((e, value) => {
		e.value = value;
		return e.value === value && e.dispatchEvent(new Event("change", {bubbles: true}));
	})(document.querySelector(%s), %s)`, selector, value))
}

// Press presses each key in turn. Package kb names those that are not letters.
func (b *Tab) Press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	b.PressAt(time.Now(), keys, modifiers...)
}

// PressAt is Press for keys that all come at one moment, however slowly a busy machine delivers them.
func (b *Tab) PressAt(moment time.Time, keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	now := input.TimeSinceEpoch(float64(moment.UnixMilli()) / 1000)
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		// As on a real keyboard, a page that cancels the key also cancels its character.
		if len(events) == 3 && len(modifiers) == 0 {
			down.Text, down.UnmodifiedText = events[1].Text, events[1].UnmodifiedText
		}
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			chromedp.KeyModifiers(modifiers...)(event)
			event.Timestamp = now
			call(b, input.DispatchKeyEvent, *event)
		}
	}
}

// SignIn fills in the sign-in form, and waits for the page after it.
func (b *Tab) SignIn(email, password string) {
	b.t.Helper()
	b.Open("/login")
	b.Type(`input[name="email"]:not([type="hidden"])`, email)
	b.Type(`input[name="password"]`, password)
	b.Press(kb.Enter)
	b.Wait(`location.pathname !== "/login"`)
}

// SetCookie gives the window a cookie of the site's.
func (b *Tab) SetCookie(c *http.Cookie) {
	b.t.Helper()
	call(b, network.SetCookie, network.SetCookieParams{Name: c.Name, Value: c.Value, URL: b.base})
}

// Place returns where a pointer reaches the first element that the selector matches.
func (b *Tab) Place(selector string) [2]float64 {
	b.t.Helper()
	return b.locate(script(`document.querySelector(%s)`, selector))
}

// ClickAt clicks whatever is at a place.
func (b *Tab) ClickAt(place [2]float64) {
	b.t.Helper()
	b.Do(chromedp.MouseClickXY(place[0], place[1]))
}
