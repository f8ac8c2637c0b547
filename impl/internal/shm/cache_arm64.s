#include "textflag.h"

TEXT ·prefetchForRead(SB), NOSPLIT, $0-16
	MOVD at+0(FP), R0
	MOVD lines+8(FP), R1

next:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $1, R1
	BGT  next
	RET

TEXT ·prefetchForWrite(SB), NOSPLIT, $0-16
	MOVD at+0(FP), R0
	MOVD lines+8(FP), R1

next:
	PRFM (R0), PSTL1KEEP
	ADD  $64, R0
	SUBS $1, R1
	BGT  next
	RET

TEXT ·Spin(SB), NOSPLIT, $0-8
	MOVD rounds+0(FP), R0
	MOVD $1, R1

next:
	MUL  R1, R0
	SUBS $1, R0
	BGT  next
	ISB  $15
	RET
