package config

// Notify lists the channels that hear of held calls.
type Notify struct {
	Email    *Email
	Slack    *Slack
	Webhooks []Webhook
}

// Enabled reports whether any channel is set.
func (n Notify) Enabled() bool { return n.Email != nil || n.Slack != nil || len(n.Webhooks) > 0 }

// SlackApp returns the app that reviewers decide with, or nil.
func (n Notify) SlackApp() *SlackApp {
	if n.Slack == nil {
		return nil
	}
	return n.Slack.App
}

// Email is an SMTP server and a sender.
type Email struct {
	SMTP string // smtp:// or smtps://
	From string
}

// Webhook is a receiver of Standard Webhooks.
type Webhook struct {
	URL    string
	Secret string
}

func readNotify(v value) Notify {
	o := v.object()
	defer o.close()
	return Notify{
		Email:    optional(o.get("email"), readEmail),
		Slack:    optional(o.get("slack"), readSlack),
		Webhooks: list(o.get("webhooks"), readWebhook),
	}
}

func readEmail(v value) Email {
	o := v.object()
	defer o.close()
	return Email{
		SMTP: o.get("smtp").required("the mail server's URL, such as smtp://mail.example.com:587").smtp(),
		From: o.get("from").required("the sender's address").mailbox(),
	}
}

func readWebhook(v value) Webhook {
	o := v.object()
	defer o.close()
	return Webhook{
		URL:    o.get("url").required("where to send events").url(),
		Secret: o.get("secret").required("the signing key, as whsec_...").webhookSecret(),
	}
}
