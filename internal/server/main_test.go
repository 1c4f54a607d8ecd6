package server_test

import (
	"testing"

	"countersign/internal/apptest/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }
