package notify_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/dbtest"
)

const smtpPassword = "s3cret/pass"

// email is a message as a mail program would show it.
type email struct {
	To, Subject, Text, HTML string
	Header                  mail.Header
	Encrypted               bool
	FileName, File          string // of its attachment
}

// mailServer is a real SMTP server on loopback that wants a password.
type mailServer struct {
	record[email]
	Addr     string
	refusing atomic.Value // the start of the addresses that it turns away
	quoting  atomic.Bool  // it refuses each message, quoting the text
	signIns  atomic.Int64
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func newMailServer(t *testing.T, listener net.Listener, startTLS *tls.Config) *mailServer {
	m := &mailServer{Addr: listener.Addr().String()}
	m.refusing.Store("")
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{server: m, conn: c}, nil }))
	server.AllowInsecureAuth, server.TLSConfig = true, startTLS
	go func() { _ = server.Serve(listener) }() // it ends when closed
	t.Cleanup(func() { _ = server.Close() })
	return m
}

func emailConfig(scheme, password, addr string) string {
	return fmt.Sprintf(`notify: {email: {smtp: "%s://gate:%s@%s", from: "Approvals <approvals@example.com>"}}`,
		scheme, strings.ReplaceAll(password, "/", "%2F"), addr)
}

type mailFixture struct {
	fixture
	smtp *mailServer
}

func startWithMail(t *testing.T, db dbtest.Database, overlays ...string) mailFixture {
	server := newMailServer(t, listen(t), nil)
	return mailFixture{start(t, db, append(overlays, emailConfig("smtp", smtpPassword, server.Addr))...), server}
}

// inboxes is the one new email of each user, by name.
type inboxes map[string]email

func (f mailFixture) delivered() inboxes {
	f.T.Helper()
	f.settle()
	got := inboxes{}
	for _, e := range f.smtp.take() {
		name := strings.TrimSuffix(e.To, "@example.com")
		require.NotContains(f.T, got, name, "a second email")
		got[name] = e
	}
	return got
}

func (i inboxes) names() string {
	var names []string
	for name := range i {
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

type session struct {
	server   *mailServer
	conn     *smtp.Conn
	signedIn bool
	to       []string
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.server.signIns.Add(1)
		if s.signedIn = user == "gate" && password == smtpPassword; !s.signedIn {
			return &smtp.SMTPError{Code: 535, Message: "wrong password " + password}
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if refused := s.server.refusing.Load().(string); refused != "" && strings.HasPrefix(to, refused) {
		return &smtp.SMTPError{Code: 452, Message: "mailbox full"}
	}
	if strings.ContainsFunc(to, func(r rune) bool { return r > unicode.MaxASCII }) { // it does not offer SMTPUTF8
		return &smtp.SMTPError{Code: 553, Message: "not an ASCII address"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	e, err := readEmail(r)
	if err != nil {
		return err
	}
	if s.server.quoting.Load() {
		return &smtp.SMTPError{Code: 554, Message: "blocked: " + strings.Join(linksIn(e.Text), " ")}
	}
	_, e.Encrypted = s.conn.TLSConnectionState()
	for _, e.To = range s.to {
		s.server.add(e)
	}
	return nil
}

func (s *session) Reset()        { s.to = nil }
func (s *session) Logout() error { return nil }

func readEmail(r io.Reader) (e email, err error) {
	msg, err := mail.ReadMessage(r)
	if err != nil {
		return e, err
	}
	e.Header = msg.Header
	if e.Subject, err = new(mime.WordDecoder).DecodeHeader(msg.Header.Get("Subject")); err != nil {
		return e, err
	}
	return e, e.readParts(msg.Header.Get("Content-Type"), msg.Body)
}

func (e *email) readParts(contentType string, body io.Reader) error {
	kind, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return err
	}
	parts := multipart.NewReader(body, params["boundary"])
	if kind == "multipart/mixed" {
		return e.readWithFile(parts)
	}
	for _, body := range []*string{&e.Text, &e.HTML} {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		text, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		*body = strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	return nil
}

func (e *email) readWithFile(parts *multipart.Reader) error {
	part, err := parts.NextPart()
	if err != nil {
		return err
	}
	if err := e.readParts(part.Header.Get("Content-Type"), part); err != nil {
		return err
	}
	if part, err = parts.NextPart(); err != nil {
		return err
	}
	file, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, part))
	e.FileName, e.File = part.FileName(), string(file)
	return err
}
