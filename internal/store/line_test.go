package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestUrgentWorkGetsTheNextFreePlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, done := newLine("a connection", 1, time.Hour), make(chan string)
		join := func(ctx context.Context, name string) {
			go func() { assert.NoError(t, l.do(ctx, func() error { done <- name; return nil })) }()
			synctest.Wait()
		}
		for _, name := range []string{"inside", "first", "second"} {
			join(t.Context(), name)
		}
		join(Urgent(t.Context()), "urgent")
		assert.Equal(t, []string{"inside", "urgent", "first", "second"}, []string{<-done, <-done, <-done, <-done})
	})
}
