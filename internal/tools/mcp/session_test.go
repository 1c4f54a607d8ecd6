package mcp

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASessionThatHasEndedSendsNothing(t *testing.T) {
	stdin, err := os.Create(t.TempDir() + "/stdin")
	require.NoError(t, err)
	s := OverStdio(t.Context(), stdin, strings.NewReader(""))
	defer s.Close()
	<-s.Done()
	for range 100 {
		_, err := s.Call(t.Context(), Call{Name: "pay", Arguments: "{}"})
		require.ErrorIs(t, err, ErrNotSent)
	}
	sent, err := os.ReadFile(stdin.Name())
	require.NoError(t, err)
	require.Empty(t, sent)
}
