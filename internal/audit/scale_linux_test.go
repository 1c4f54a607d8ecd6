package audit_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/apptest/bulk"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
)

// BenchmarkScale measures each export and verification of the whole log.
func BenchmarkScale(b *testing.B) {
	_, log := openLog(b, bulk.Database(b))
	ctx, trust := b.Context(), proof.Trust{Key: log.PublicKey()}
	for _, format := range []audit.Format{audit.CSV, audit.JSONL, audit.XLSX} {
		measure(b, string(format), func() error { return log.Export(ctx, account.CommandLine(), format, audit.Filter{}, io.Discard) })
	}
	measure(b, "verify", func() error {
		_, err := log.Verify(ctx, trust, audit.VerifyOptions{})
		return err
	})
	measure(b, "verify_authority", func() error {
		report, err := log.Verify(ctx, trust, audit.VerifyOptions{Authority: true})
		require.True(b, err != nil || report.Authority.Passed() && report.Authority.Approved > 0)
		return err
	})
	path := filepath.Join(b.TempDir(), "pack.zip")
	measure(b, "pack", func() error {
		pack, err := os.Create(path)
		require.NoError(b, err)
		defer func() { require.NoError(b, pack.Close()) }()
		return log.Export(ctx, account.CommandLine(), audit.Pack, audit.Filter{}, pack)
	})
	info, err := os.Stat(path)
	require.NoError(b, err)
	b.Logf("the pack has %d MB", info.Size()/1e6)
	for _, name := range []string{"verify_pack", "verify_pack_authority"} {
		measure(b, name, func() error {
			pack, err := os.Open(path)
			require.NoError(b, err)
			defer func() { require.NoError(b, pack.Close()) }()
			report, err := audit.VerifyPack(ctx, pack, info.Size(), trust, audit.VerifyOptions{Authority: name != "verify_pack"})
			require.True(b, report.Authority == nil || report.Authority.Passed() && report.Authority.Approved > 0)
			return err
		})
	}
}

// measure adds the process's CPU time and peak resident memory to a benchmark.
func measure(b *testing.B, name string, work func() error) {
	b.Run(name, func(b *testing.B) {
		debug.FreeOSMemory()
		require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
		used := bulk.CPUTime(b)
		for b.Loop() {
			require.NoError(b, work())
		}
		b.ReportMetric((bulk.CPUTime(b)-used).Seconds()/float64(b.N), "cpu-s/op")
		status, err := os.ReadFile("/proc/self/status")
		require.NoError(b, err)
		kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
		require.NoError(b, err)
		b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
	})
}
