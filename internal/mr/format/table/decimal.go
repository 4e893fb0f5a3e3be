package table

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

const (
	maxInt64Digits = 18
	// maxPrecision is PostgreSQL's, and bounds the text of a decimal.
	maxPrecision = 1000
)

var powersOfTen = [maxInt64Digits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// ValidDecimal reports whether there is such a type.
func ValidDecimal(precision, scale int) bool {
	return precision >= 1 && precision <= maxPrecision && scale >= 0 && scale <= precision
}

// DecimalSize returns how many bytes hold any decimal of the type, with its sign.
func (t *Type) DecimalSize() int { return int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8)) }

func (t *Type) holdsDecimal(v *Value) bool {
	if v.Big != nil {
		return len(strings.TrimPrefix(v.Big.String(), "-")) <= t.Precision
	}
	if t.Precision > maxInt64Digits {
		return true
	}
	limit := powersOfTen[t.Precision]
	return -limit < v.Int && v.Int < limit
}

// SetDecimalBytes reads a decimal in two's complement, most significant byte first.
func (v *Value) SetDecimalBytes(b []byte) {
	for len(b) > 8 && int8(b[0]) == int8(b[1])>>7 {
		b = b[1:] // It only repeats the sign.
	}
	v.Int, v.Big = 0, nil
	switch {
	case len(b) > 8:
		v.Big = new(big.Int).SetBytes(b)
		if int8(b[0]) < 0 {
			v.Big.Sub(v.Big, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
	case len(b) > 0:
		n := int64(int8(b[0]))
		for _, next := range b[1:] {
			n = n<<8 | int64(next)
		}
		v.Int = n
	}
}

// AppendDecimalBytes is the reverse of [Value.SetDecimalBytes], for a size that is enough.
func (v *Value) AppendDecimalBytes(dst []byte, size int) []byte {
	if v.Big != nil {
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
		return append(dst, modulus.Mod(v.Big, modulus).FillBytes(make([]byte, size))...)
	}
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(v.Int>>(8*i)))
	}
	return dst
}

func appendDecimal(dst []byte, v *Value, scale int) []byte {
	digits := strconv.FormatInt(v.Int, 10)
	if v.Big != nil {
		digits = v.Big.String()
	}
	digits, negative := strings.CutPrefix(digits, "-")
	if negative {
		dst = append(dst, '-')
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	dst = append(dst, digits[:len(digits)-scale]...)
	if scale > 0 {
		dst = append(append(dst, '.'), digits[len(digits)-scale:]...)
	}
	return dst
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

func cutSign(text string) (sign, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[:1], text[1:]
	}
	return "", text
}

// parseDecimal reads a number such as -12.50 or 1.25e1, if the type holds it exactly.
func parseDecimal(text string, precision, scale int) (_ Value, ok bool) {
	sign, text := cutSign(text)
	shift := scale
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(text[i+1:], 10, 16)
		if err != nil {
			return Value{}, false
		}
		text, shift = text[:i], shift+int(exponent)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := whole + fraction
	// The number without its point is digits, followed by shift zeros.
	digits := strings.TrimRight(all, "0")
	shift += len(all) - len(digits) - len(fraction)
	digits = strings.TrimLeft(digits, "0")
	if !isDigits(all) || digits == "" {
		return Value{}, isDigits(all)
	}
	if shift < 0 || len(digits)+shift > precision {
		return Value{}, false
	}
	digits = sign + digits + strings.Repeat("0", shift)
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return Value{Int: n}, true
	}
	n, ok := new(big.Int).SetString(digits, 10)
	return Value{Big: n}, ok
}
