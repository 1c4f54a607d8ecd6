package account

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"countersign/internal/approval"
)

// The length of a password, in characters.
const (
	MinPassword = 8
	maxPassword = 256
)

// Argon2id is set to spend passes rather than memory, so that a burst of
// sign-ins takes 14 MiB however many are waiting.
const (
	hashPrefix   = "$argon2id$v=19$m=7168,t=5,p=1$"
	hashKiB      = 7168
	hashPasses   = 5
	hashesAtOnce = 2
)

// withHashSlot runs fn when there is room for its hashing.
func (s *Service) withHashSlot(ctx context.Context, fn func() error) error {
	select {
	case s.hashing <- struct{}{}:
		defer func() { <-s.hashing }()
		return fn()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Service) hashNewPassword(ctx context.Context, password string) (hash string, err error) {
	if n := utf8.RuneCountInString(password); n < MinPassword || n > maxPassword {
		return "", approval.Errorf(approval.BadRequest, "A password needs %d to %d characters.", MinPassword, maxPassword).At("password")
	}
	err = s.withHashSlot(ctx, func() error {
		salt := make([]byte, 16)
		rand.Read(salt)
		hash = hashPassword(password, salt)
		return nil
	})
	return hash, err
}

// hashPassword returns a PHC string. Keyboards differ in how they compose the
// same accented letter, hence the normal form.
func hashPassword(password string, salt []byte) string {
	key := argon2.IDKey(norm.NFKC.Bytes([]byte(password)), salt, hashPasses, hashKiB, 1, 32)
	return hashPrefix + base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(key)
}

// passwordMatches takes as long for an empty hash as for a real one.
func passwordMatches(hash, password string) bool {
	encoded, _, _ := strings.Cut(strings.TrimPrefix(hash, hashPrefix), "$")
	salt, err := base64.RawStdEncoding.DecodeString(encoded)
	return subtle.ConstantTimeCompare([]byte(hashPassword(password, salt)), []byte(hash)) == 1 && err == nil
}

// newSecret returns 130 random bits as text, and the hash to store. They cannot
// be guessed, so a fast hash is enough.
func newSecret(prefix string) (secret, sha256 string) {
	secret = prefix + rand.Text()
	return secret, approval.Hash(secret)
}
