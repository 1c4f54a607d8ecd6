package notify_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/dbtest"
)

// selfSigned makes a certificate as a mail server's package does, for another name than the one that is dialled.
// Its file is saved as on Windows.
func selfSigned(t *testing.T) (server *tls.Config, file string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "buildhost"}, DNSNames: []string{"buildhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	text := bytes.ReplaceAll(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), []byte("\n"), []byte("\r\n"))
	file = filepath.Join(t.TempDir(), "relay.pem")
	require.NoError(t, os.WriteFile(file, append([]byte("\ufeff"), text...), 0o600))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, file
}

func TestARelayWithASelfSignedCertificate(t *testing.T) {
	t.Parallel()
	own, file := selfSigned(t)
	_, otherFile := selfSigned(t)
	const untrusted = "set notify.email.certificate to its file, or notify.email.tls to none"
	for name, c := range map[string]struct {
		scheme, setting string
		offers          *tls.Config
		encrypted       bool
		refused         string
	}{
		"by default":             {scheme: "smtp", offers: own, refused: untrusted},
		"by default, with smtps": {scheme: "smtps", offers: own, refused: untrusted},
		"without TLS":            {scheme: "smtp", setting: "tls: None", offers: own},
		"trusted":                {scheme: "smtp", setting: "certificate: " + file, offers: own, encrypted: true},
		"trusted, with smtps":    {scheme: "smtps", setting: "certificate: " + file, offers: own, encrypted: true},
		"another is trusted":     {scheme: "smtp", setting: "certificate: " + otherFile, offers: own, refused: "not the one in notify.email.certificate"},
		"it shows none":          {scheme: "smtp", setting: "certificate: " + file, refused: "does not support STARTTLS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener, startTLS := listen(t), c.offers
			if c.scheme == "smtps" {
				listener, startTLS = tls.NewListener(listener, c.offers), nil
			}
			relay := newMailServer(t, listener, startTLS)
			f := start(t, dbtest.SQLite(t), emailConfig(c.scheme, smtpPassword, relay.Addr), fmt.Sprintf("notify: {email: {%s}}", c.setting))
			f.Propose("customer", "close_account", `{}`)
			got := mailFixture{f, relay}.delivered()
			if c.refused != "" {
				assert.Contains(t, f.failed()[0].Error, c.refused)
				assert.Zero(t, relay.signIns.Load())
				return
			}
			require.Equal(t, "customer", got.names())
			assert.Equal(t, c.encrypted, got["customer"].Encrypted)
		})
	}
}
