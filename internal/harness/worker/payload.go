package worker

import (
	"bytes"

	"github.com/ofispec/ofispec/history"
)

// Byte i of message m is m·(i+1) modulo a prime. So one byte names the message,
// two bytes tell it from every shifted message, and the values from the prime
// up never occur in a payload: they are free for the fills below.
const period = 251

// MaxMsg is the highest message number that has a payload.
const MaxMsg = period - 1

const (
	guardFill    = 0xFF // around every buffer
	emptyFill    = 0xFE // a receive buffer as posted
	returnedFill = 0xFD // any buffer once it is handed back
)

func writePayload(buf []byte, msg history.MsgID) {
	head := buf[:min(len(buf), period)]
	for i := range head {
		head[i] = payloadByte(msg, i)
	}
	repeat(buf, len(head))
}

func isPayload(buf []byte, msg history.MsgID) bool {
	head := buf[:min(len(buf), period)]
	for i, b := range head {
		if b != payloadByte(msg, i) {
			return false
		}
	}
	return repeats(buf, len(head))
}

func payloadByte(msg history.MsgID, i int) byte { return byte(int(msg) * (i + 1) % period) }

// identify names the message that buf is the start of. No bytes name none, and are not corrupt.
func identify(buf []byte) (msg history.MsgID, corrupt bool) {
	if len(buf) == 0 {
		return 0, false
	}
	msg = history.MsgID(buf[0])
	if msg == 0 || !isPayload(buf, msg) {
		return 0, true
	}
	return msg, false
}

func fill(buf []byte, value byte) {
	if len(buf) > 0 {
		buf[0] = value
		repeat(buf, 1)
	}
}

func isFilled(buf []byte, value byte) bool {
	return len(buf) == 0 || buf[0] == value && repeats(buf, 1)
}

// stillEmpty looks at a buffer that the provider may be filling. That is a race
// by design: if every byte is found empty, all were empty when the look began.
//
//go:norace
func stillEmpty(buf []byte) bool {
	for _, b := range buf {
		if b != emptyFill {
			return false
		}
	}
	return true
}

// repeat fills buf with copies of its first n bytes.
func repeat(buf []byte, n int) {
	for ; n < len(buf); n *= 2 {
		copy(buf[n:], buf[:n])
	}
}

func repeats(buf []byte, n int) bool { return bytes.Equal(buf[n:], buf[:len(buf)-n]) }
