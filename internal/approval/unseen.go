package approval

import (
	"unicode"
	"unicode/utf8"
)

// IndexUnseen returns where the first invisible character starts, or the text's length.
func IndexUnseen(text string) int {
	const emojiStyle = '\ufe0f' // visible after a symbol, which it colours
	var previous rune
	for i, r := range text {
		if unseen(r) && (r != emojiStyle || !unicode.Is(unicode.So, previous)) {
			return i
		}
		previous = r
	}
	return len(text)
}

func unseen(r rune) bool {
	const brailleBlank = '\u2800'
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return r == brailleBlank || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Z,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point, unicode.Noncharacter_Code_Point)
}
