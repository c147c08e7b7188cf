//go:build gc && !purego

#include "textflag.h"

// func Current() ID
TEXT ·Current(SB), NOSPLIT, $0-8
	MOVD g, R0
	MOVD R0, ret+0(FP)
	RET

// func word(index int) uint64
TEXT ·word(SB), NOSPLIT, $0-16
	MOVD index+0(FP), R1
	MOVD (g)(R1<<3), R0
	MOVD R0, ret+8(FP)
	RET

// func ReturnAddresses(into []uintptr) (n int, ok bool)
TEXT ·ReturnAddresses(SB), NOSPLIT|NOFRAME, $0-33
	MOVD 0(g), R4 // the low end of the stack
	MOVD 8(g), R5 // its high end
	MOVD into_base+0(FP), R0
	MOVD into_len+8(FP), R1
	MOVD R29, R2
	MOVD $0, R3
	MOVD $1, R7

next:
	CBZ  R2, done
	CMP  R1, R3
	BEQ  done
	CMP  R4, R2
	BLS  astray
	CMP  R5, R2
	BHS  astray
	MOVD 8(R2), R6
	MOVD R6, (R0)(R3<<3)
	ADD  $1, R3
	MOVD R2, R4
	MOVD 0(R2), R2
	B    next

astray:
	MOVD $0, R7

done:
	MOVD R3, n+24(FP)
	MOVB R7, ok+32(FP)
	RET
