package seqfile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"github.com/heddle/heddle/internal/hadoop/vint"
)

// A Writable is the Java class of a key or value.
type Writable string

// The classes that can be converted.
const (
	Text    Writable = "org.apache.hadoop.io.Text"
	Bytes   Writable = "org.apache.hadoop.io.BytesWritable"
	Null    Writable = "org.apache.hadoop.io.NullWritable"
	Boolean Writable = "org.apache.hadoop.io.BooleanWritable"
	Byte    Writable = "org.apache.hadoop.io.ByteWritable"
	Short   Writable = "org.apache.hadoop.io.ShortWritable"
	Int     Writable = "org.apache.hadoop.io.IntWritable"
	Long    Writable = "org.apache.hadoop.io.LongWritable"
	VInt    Writable = "org.apache.hadoop.io.VIntWritable"
	VLong   Writable = "org.apache.hadoop.io.VLongWritable"
	Float   Writable = "org.apache.hadoop.io.FloatWritable"
	Double  Writable = "org.apache.hadoop.io.DoubleWritable"
)

// AppendPayload serializes the content of a Text or Bytes. For any other class
// the payload is taken to be serialized already.
func (w Writable) AppendPayload(dst, payload []byte) []byte {
	switch w {
	case Text:
		dst = vint.Append(dst, int64(len(payload)))
	case Bytes:
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(payload)))
	default:
	}
	return append(dst, payload...)
}

// Payload undoes AppendPayload, without copying.
func (w Writable) Payload(serialized []byte) ([]byte, error) {
	switch w {
	case Text:
		if length, n := vint.Decode(serialized); n > 0 && length == int64(len(serialized)-n) {
			return serialized[n:], nil
		}
	case Bytes:
		if len(serialized) >= 4 && int(binary.BigEndian.Uint32(serialized)) == len(serialized)-4 {
			return serialized[4:], nil
		}
	default:
		return serialized, nil
	}
	return nil, w.malformed()
}

func (w Writable) malformed() error { return fmt.Errorf("%w: a malformed %s", ErrCorrupt, w) }

// AppendString appends what Java's toString gives for a serialized object.
func (w Writable) AppendString(dst, serialized []byte) ([]byte, error) {
	b, err := w.Payload(serialized)
	switch w {
	case Text:
		return append(dst, b...), err
	case Bytes:
		for i := range b {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = hex.AppendEncode(dst, b[i:i+1])
		}
		return dst, err
	case Null:
		return append(dst, "(null)"...), nil
	default:
		return w.appendNumber(dst, b)
	}
}

func (w Writable) appendNumber(dst, b []byte) ([]byte, error) {
	var v int64
	var width int
	switch w {
	case VInt, VLong:
		v, width = vint.Decode(b)
	case Boolean, Byte:
		v, width = bigEndian(b), 1
	case Short:
		v, width = bigEndian(b), 2
	case Int, Float:
		v, width = bigEndian(b), 4
	case Long, Double:
		v, width = bigEndian(b), 8
	default:
		return nil, fmt.Errorf("the Java class %q cannot be read as text", string(w))
	}
	switch {
	case width == 0 || width != len(b):
		return nil, w.malformed()
	case w == Boolean:
		return strconv.AppendBool(dst, v != 0), nil
	case w == Float:
		return AppendJavaFloat(dst, float64(math.Float32frombits(uint32(v))), 32), nil
	case w == Double:
		return AppendJavaFloat(dst, math.Float64frombits(uint64(v)), 64), nil
	}
	return strconv.AppendInt(dst, v, 10), nil
}

// bigEndian decodes a signed number as wide as b.
func bigEndian(b []byte) (v int64) {
	for i, digit := range b {
		v = v<<8 | int64(digit)
		if i == 0 {
			v = int64(int8(digit))
		}
	}
	return v
}

// AppendJavaFloat formats a float of 32 or 64 bits as Java does: always with a
// fraction, and with an exponent outside 0.001 to 10 million.
func AppendJavaFloat(dst []byte, f float64, bitSize int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	style := byte('E')
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 {
		style = 'f'
	}
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(make([]byte, 0, 32), f, style, -1, bitSize), []byte("E"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	if !scientific {
		return dst
	}
	power, _ := strconv.ParseInt(string(exponent), 10, 64) // Go writes E+07 where Java writes E7.
	return strconv.AppendInt(append(dst, 'E'), power, 10)
}
