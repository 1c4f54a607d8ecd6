package audit_test

import (
	"testing"

	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m, browser.Close) }
