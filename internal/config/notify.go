package config

import (
	"bytes"
	"encoding/pem"
	"errors"
	"net/url"
	"os"
	"slices"
)

// Notify lists the channels that hear of held calls.
type Notify struct {
	Email    *Email
	Slack    *Slack
	Webhooks []Webhook

	Checkpoints Checkpoints
}

// ReachesPeople reports whether email or Slack is set.
func (n Notify) ReachesPeople() bool { return n.Email != nil || n.Slack != nil }

// SlackApp returns the app that reviewers decide with, or nil.
func (n Notify) SlackApp() *SlackApp {
	if n.Slack == nil {
		return nil
	}
	return n.Slack.App
}

// Email is an SMTP server and a sender.
type Email struct {
	SMTP        string // smtp:// or smtps://
	From        string
	NoTLS       bool   // not even if the server offers STARTTLS
	Certificate []byte // in DER; if set, the only one that the server may show
}

// NeedsTLS reports whether signing in to a mail server would take a password off this machine.
func NeedsTLS(server *url.URL) bool {
	return server.User != nil && !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, server.Hostname())
}

func readNotify(v value) Notify {
	o := v.object()
	defer o.close()
	n := Notify{
		Email:    optional(o.get("email"), readEmail),
		Slack:    optional(o.get("slack"), readSlack),
		Webhooks: list(o.get("webhooks"), readWebhook),
	}
	n.Checkpoints = readCheckpoints(o.get("checkpoints"), n.Email != nil)
	return n
}

func readEmail(v value) Email {
	o := v.object()
	defer o.close()
	e := Email{
		SMTP: o.get("smtp").required("the mail server's URL, such as smtp://mail.example.com:587").smtp(),
		From: o.get("from").required("the sender's address").mailbox(),
	}
	tls := o.get("tls")
	e.NoTLS, e.Certificate = tls.choice("auto", "auto", "none") == "none", o.get("certificate").certificate()
	switch server, err := url.Parse(e.SMTP); {
	case !e.NoTLS || err != nil:
	case server.Scheme == "smtps":
		tls.fail("cannot be none with smtps://; use smtp://, or trust the server with notify.email.certificate")
	case e.Certificate != nil:
		tls.fail("cannot be none with a certificate; keep one of them")
	case NeedsTLS(server):
		tls.fail("cannot be none when a password goes to another host than localhost, 127.0.0.1 or ::1; trust the server with notify.email.certificate")
	}
	return e
}

// certificate returns the first one in a PEM file, which in a chain is the server's own.
func (v value) certificate() []byte {
	path := v.word()
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		v.fail("must be the path of a PEM file; %q cannot be read: %v", path, errors.Unwrap(err))
		return nil
	}
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return block.Bytes
		}
	}
	v.fail("%q has no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----", path)
	return nil
}

// NotifyWarnings returns what is valid under notify, but unwise or without effect.
func (c *Config) NotifyWarnings() Problems {
	warnings := append(c.webhookWarnings(), c.checkpointWarnings()...)
	if slack := c.Notify.Slack; slack != nil && len(slack.TeamURLs) > 0 && !c.HasTeams() {
		warnings = append(warnings, c.Problem("notify.slack.webhook_urls", "gets no posts, since no tool or agent has a team"))
	}
	return warnings
}
