#include "textflag.h"

TEXT ·prefetchForRead(SB), NOSPLIT, $0-16
	MOVQ w+0(FP), AX
	MOVQ lines+8(FP), CX

next:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	DECQ       CX
	JG         next
	RET

TEXT ·prefetchForWrite(SB), NOSPLIT, $0-16
	MOVQ w+0(FP), AX
	MOVQ lines+8(FP), CX

next:
	BYTE $0x0F; BYTE $0x0D; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	ADDQ $64, AX
	DECQ CX
	JG   next
	RET
