package table

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"
)

const uuidBytes = 16

// appendText spells a scalar with nothing lost. Bytes stay as they are.
func (t *Type) appendText(dst []byte, v *Value) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, v.Int != 0)
	case Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case Uint:
		return strconv.AppendUint(dst, uint64(v.Int), 10)
	case Float:
		return AppendFloat(dst, v.Float, max(t.Bits, 32))
	case Decimal:
		return appendDecimal(dst, v, t.Scale)
	case UUID:
		return append(dst, uuid.UUID([]byte(v.Text)).String()...)
	case Date:
		return t.time(v).AppendFormat(dst, time.DateOnly)
	case Time:
		// A day may end at 24:00:00.
		d := time.Duration(v.Int) * t.Unit
		return time.Time{}.Add(d).AppendFormat(fmt.Appendf(dst, "%02d", d/time.Hour), ":04:05.999999999")
	case Timestamp:
		if t.Local {
			return t.time(v).AppendFormat(dst, "2006-01-02T15:04:05.999999999")
		}
		return t.time(v).AppendFormat(dst, time.RFC3339Nano)
	default:
		return append(dst, v.Text...)
	}
}

// AppendFloat keeps a million from being 1e+06, which sort -n takes for 1.
func AppendFloat(dst []byte, n float64, bits int) []byte {
	if size := math.Abs(n); size != 0 && size < 1e-6 || size >= 1e21 {
		return strconv.AppendFloat(dst, n, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, n, 'f', -1, bits)
}

// isParsed reports whether parse takes the type.
func (t *Type) isParsed() bool { return t.Kind >= Decimal && t.Kind <= Timestamp }

// parse is the reverse of appendText, for the types that are not plain numbers.
func (t *Type) parse(text string) (v Value, _ error) {
	exact := true
	switch t.Kind {
	case Decimal:
		v, exact = parseDecimal(text, t.Precision, t.Scale)
	case UUID:
		id, err := uuid.Parse(text)
		v.Text, exact = string(id[:]), err == nil
	case Date, Timestamp:
		at, err := parseTime(text, nil)
		if err != nil {
			return v, err
		}
		v, exact = t.exactTime(at)
	case Time:
		d, err := parseClock(text)
		v.Int, exact = int64(d/t.Unit), err == nil && d%t.Unit == 0
	default:
		v.Text = text
	}
	if !exact {
		return v, fmt.Errorf("%.80q does not fit %s", text, t)
	}
	return v, nil
}

func parseClock(text string) (time.Duration, error) {
	if text == "24:00:00" {
		return 24 * time.Hour, nil
	}
	at, err := time.Parse(time.TimeOnly, text)
	return at.Sub(at.Truncate(24 * time.Hour)), err
}
