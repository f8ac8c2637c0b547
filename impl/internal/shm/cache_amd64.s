#include "textflag.h"

TEXT ·prefetchForRead(SB), NOSPLIT, $0-16
	MOVQ at+0(FP), AX
	MOVQ lines+8(FP), CX

next:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	DECQ       CX
	JG         next
	RET

TEXT ·prefetchForWrite(SB), NOSPLIT, $0-16
	MOVQ at+0(FP), AX
	MOVQ lines+8(FP), CX

next:
	BYTE $0x0F; BYTE $0x0D; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	ADDQ $64, AX
	DECQ CX
	JG   next
	RET

// Each round waits for a multiplication, whose time is much the same on every processor.
TEXT ·Spin(SB), NOSPLIT, $0-8
	MOVQ rounds+0(FP), CX
	MOVQ $1, AX

next:
	IMULQ AX, CX
	DECQ  CX
	JG    next
	LFENCE
	RET
