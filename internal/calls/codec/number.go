package codec

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// exactInFloat is the end of the range in which a float64 holds every whole number.
const exactInFloat = 1 << 53

// safeDigits cannot overflow 64 bits.
const safeDigits = 19

var (
	errNotNumber = errors.New("is not a number")
	errNegative  = errors.New("is negative")
	errFraction  = errors.New("is not a whole number")
	errTooLarge  = errors.New("does not fit in 64 bits")

	// The bounds keep the arithmetic below cheap, whatever the file holds.
	decimalForm = regexp.MustCompile(`^[+-]?\d{1,40}(\.\d{0,40})?(e[+-]?\d{1,3})?$`)
)

// parseWhole reads an unsigned 64-bit number, exactly: 8, 8.0, 8e0 or 0x8.
func parseWhole(text []byte) (uint64, error) {
	if len(text) == 0 || len(text) > safeDigits {
		return parseUnusual(string(text))
	}
	var n uint64
	for _, c := range text {
		if c-'0' > 9 {
			return parseUnusual(string(text))
		}
		n = n*10 + uint64(c-'0')
	}
	return n, nil
}

func parseUnusual(text string) (uint64, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	digits, base := strings.TrimSuffix(text, ".0"), 10
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(digits, base, 64)
	switch {
	case err == nil:
		return n, nil
	case !decimalForm.MatchString(text) && errors.Is(err, strconv.ErrRange):
		return 0, errTooLarge
	case !decimalForm.MatchString(text):
		return 0, errNotNumber
	}
	exact, ok := new(big.Rat).SetString(text)
	switch {
	case !ok:
		return 0, errNotNumber
	case exact.Sign() < 0:
		return 0, errNegative
	case !exact.IsInt():
		return 0, errFraction
	case !exact.Num().IsUint64():
		return 0, errTooLarge
	}
	return exact.Num().Uint64(), nil
}
