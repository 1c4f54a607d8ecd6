package main

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLicencesAreFilesOrFolders(t *testing.T) {
	module, copied := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(module, fstest.MapFS{"License.md": {}, "LICENSES/MIT.txt": {}, "NOTICE": {}, "notice.go": {}}))
	require.NoError(t, copyLicences(module, copied))
	assert.NoError(t, fstest.TestFS(os.DirFS(copied), "License.md", "LICENSES/MIT.txt", "NOTICE"))
	assert.NoFileExists(t, filepath.Join(copied, "notice.go"))
}

func TestAMissingLicenceStopsTheRelease(t *testing.T) {
	assert.ErrorContains(t, copyLicences(t.TempDir(), t.TempDir()), "has none")
}
