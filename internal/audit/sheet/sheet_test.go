package sheet_test

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"countersign/internal/approval"
	"countersign/internal/audit/sheet"
)

var columns = []sheet.Column{{Name: "text", Width: 10}, {Name: "amount", Width: 10, Number: true}}

func csvCells(t *testing.T, cells ...string) []string {
	read, err := csv.NewReader(bytes.NewReader(sheet.CSVRow(columns, cells))).Read()
	require.NoError(t, err)
	return read
}

func workbook(t *testing.T, maxRows int, rows ...[]string) *excelize.File {
	var out bytes.Buffer
	require.NoError(t, sheet.WriteXLSX(&out, columns, maxRows, func(visit func([]string) error) error {
		for _, row := range rows {
			require.NoError(t, visit(row))
		}
		return nil
	}))
	book, err := excelize.OpenReader(&out)
	require.NoError(t, err)
	return book
}

func TestTextStaysText(t *testing.T) {
	for _, text := range []string{"=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1+1", "\t=1", "\u200b=1", "＝1", "9007199254740993", "007", "1e5"} {
		assert.Equal(t, []string{"'" + text, "'" + text}, csvCells(t, text, text))
		book := workbook(t, sheet.MaxRows, []string{text, text})
		for _, cell := range []string{"A2", "B2"} {
			value, err := book.GetCellValue("Decisions", cell)
			require.NoError(t, err)
			kind, err := book.GetCellType("Decisions", cell)
			require.NoError(t, err)
			assert.Equal(t, []any{text, excelize.CellTypeInlineString}, []any{value, kind})
		}
	}
	assert.Equal(t, "\"a;=1+1\",-12.50\r\n", string(sheet.CSVRow(columns, []string{"a;=1+1", "-12.50"})))
}

func TestMoneyIsInWholeUnits(t *testing.T) {
	amount := slices.IndexFunc(sheet.CallColumns(), func(c sheet.Column) bool { return c.Name == "amount" })
	for currency, want := range map[string]string{"EUR": "450.00", "JPY": "45000", "KWD": "45.000"} {
		cell := sheet.CallRow(approval.Call{Amount: "45000", Currency: currency, MinorUnits: true})[amount]
		assert.Equal(t, want, csvCells(t, "", cell)[1])
		book := workbook(t, sheet.MaxRows, []string{"", cell})
		shown, err := book.GetCellValue("Decisions", "B2")
		require.NoError(t, err)
		kind, err := book.GetCellType("Decisions", "B2")
		require.NoError(t, err)
		assert.Equal(t, want, shown)
		assert.NotEqual(t, excelize.CellTypeInlineString, kind, "it can be summed")
	}
}

func TestExcelsLimitsAreHandledOpenly(t *testing.T) {
	long := strings.Repeat("😀", 20_000)
	book := workbook(t, 3, []string{long}, []string{"b"}, []string{"c"})
	inBook, err := book.GetCellValue("Decisions", "A2")
	require.NoError(t, err)
	for _, cell := range []string{inBook, csvCells(t, long)[0]} {
		assert.Less(t, len(utf16.Encode([]rune(cell))), 32767)
		assert.True(t, strings.HasSuffix(cell, "😀 [cut: 80000 bytes in all; the jsonl export has the whole text]"))
	}
	require.Equal(t, []string{"Decisions", "Decisions, continued (2)"}, book.GetSheetList())
	rest, err := book.GetRows("Decisions, continued (2)")
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"text", "amount"}, {"c"}}, rest)
}
