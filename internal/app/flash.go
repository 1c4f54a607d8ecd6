package app

import (
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/web/templates"
)

const (
	flashCookie   = "countersign_flash"
	flashLifetime = time.Minute
	maxFlash      = 1500 // bytes that fit a cookie once signed and encoded
)

// Flash leaves a message for the next full page.
func (c *Context) Flash(tone templates.Tone, text string) error {
	return c.SetSignedCookie(flashCookie, string(tone)+" "+approval.Prefix(text, maxFlash), flashLifetime)
}

// Done leads on to a page that says what was done.
func (c *Context) Done(path, text string) error {
	if err := c.Flash(templates.Good, text); err != nil {
		return err
	}
	return c.GoTo(path)
}

func (c *Context) takeFlash() (templates.Message, error) {
	tone, text, found := strings.Cut(c.SignedCookie(flashCookie), " ")
	if !found {
		return templates.Message{}, nil
	}
	return templates.Message{Tone: templates.Tone(tone), Text: text}, c.SetSignedCookie(flashCookie, "", -time.Second)
}
