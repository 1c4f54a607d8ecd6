package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	htmltemplate "html/template"
	"net"
	netmail "net/mail"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/wneessen/go-mail"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// mailTimeout bounds a whole SMTP session.
const mailTimeout = 30 * time.Second

var (
	//go:embed message.txt
	textSource string
	textLayout = template.Must(template.New("text").Parse(textSource))
	//go:embed message.html
	htmlSource string
	htmlLayout = htmltemplate.Must(htmltemplate.New("html").Parse(htmlSource))
)

// mailer sends messages through one SMTP server.
type mailer struct {
	from    string
	domain  string // of from, with its @
	host    string
	tls     bool // from the first byte, rather than after STARTTLS
	trust   *tls.Config
	options []mail.Option
	secrets []string
}

func newMailer(cfg config.Email) (*mailer, error) {
	u, err := url.Parse(cfg.SMTP)
	if err != nil {
		return nil, errors.New("smtp is not a URL") // the error would quote the password
	}
	from, err := netmail.ParseAddress(cfg.From)
	if err != nil {
		return nil, fmt.Errorf("from: %w", err)
	}
	from.Address = approval.ASCIIEmail(from.Address) // which every mail server takes
	m := &mailer{from: from.String(), domain: from.Address[strings.LastIndex(from.Address, "@"):], host: u.Hostname(), tls: u.Scheme == "smtps"}
	m.trust = trustOf(m.host, cfg.Certificate)
	usualPort, policy := "587", mail.TLSOpportunistic
	switch {
	case m.tls:
		usualPort, policy = "465", mail.NoTLS
	case config.NeedsTLS(u) || cfg.Certificate != nil:
		policy = mail.TLSMandatory
	case cfg.NoTLS:
		policy = mail.NoTLS
	}
	port, err := strconv.Atoi(cmp.Or(u.Port(), usualPort))
	if err != nil {
		return nil, fmt.Errorf("the port: %w", err)
	}
	m.options = []mail.Option{mail.WithPort(port), mail.WithTLSPolicy(policy), mail.WithTLSConfig(m.trust), mail.WithTimeout(mailTimeout)}
	if u.User != nil {
		m.signInAs(u.User)
	}
	return m, nil
}

// trustOf goes by the system's roots, unless one certificate is given. That one is compared
// whole and not checked for names or dates, since a relay's own seldom names the host that we dial.
func trustOf(host string, certificate []byte) *tls.Config {
	if certificate == nil {
		return &tls.Config{ServerName: host}
	}
	return &tls.Config{ServerName: host, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, certificate) {
			return errors.New("its certificate is not the one in notify.email.certificate")
		}
		return nil
	}}
}

func (m *mailer) signInAs(user *url.Userinfo) {
	password, _ := user.Password()
	m.options = append(m.options, mail.WithUsername(user.Username()), mail.WithPassword(password),
		mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	onTheWire := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	m.secrets = []string{onTheWire("\x00" + user.Username() + "\x00" + password), onTheWire(password), password}
}

// send keeps the message's secrets out of its error.
func (m *mailer) send(ctx context.Context, to string, content message, secrets ...string) error {
	msg, err := m.compose(to, content)
	if err == nil {
		err = m.transmit(ctx, msg)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = fmt.Errorf("its certificate is not trusted; if it is self-signed, set notify.email.certificate to its file, "+
			"or notify.email.tls to none for a relay on this machine (%w)", untrusted.Err)
	}
	if err != nil {
		return withoutSecrets(fmt.Errorf("sending to %s through %s: %w", to, m.host, err), slices.Concat(m.secrets, secrets)...)
	}
	return nil
}

func (m *mailer) compose(to string, content message) (*mail.Msg, error) {
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	msg.Subject(strings.ReplaceAll(content.Subject, "=?", "= ?")) // which would start an encoded word
	msg.SetMessageIDWithValue(rand.Text() + m.domain)             // the default would name this machine
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetGenHeader(mail.HeaderXAutoResponseSuppress, "All")
	if file := content.File; file != nil { // in base64, so it arrives byte for byte
		if err := msg.AttachReader(file.Name, strings.NewReader(file.Text), mail.WithFileContentType("text/plain; charset=utf-8")); err != nil {
			return nil, err
		}
	}
	return msg, errors.Join(msg.From(m.from), msg.To(approval.ASCIIEmail(to)),
		msg.SetBodyTextTemplate(textLayout, content), msg.AddAlternativeHTMLTemplate(htmlLayout, content))
}

func (m *mailer) transmit(ctx context.Context, msg *mail.Msg) error {
	session, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	// The library heeds a context only while dialling, and a silent server would hold up a shutdown.
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(session, func() { _ = conn.Close() })
		if m.tls {
			return tls.Client(conn, m.trust), nil
		}
		return conn, nil
	}
	client, err := mail.NewClient(m.host, append(slices.Clip(m.options), mail.WithDialContextFunc(dial))...)
	if err != nil {
		return err
	}
	// Once the server has the message, a rude goodbye is no reason to send it again.
	if err := client.DialAndSendWithContext(session, msg); err != nil && !msg.IsDelivered() {
		return cmp.Or(session.Err(), err)
	}
	return nil
}
