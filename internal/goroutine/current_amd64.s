//go:build gc && !purego

#include "textflag.h"

// func Current() ID
TEXT ·Current(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET

// func word(index int) uint64
TEXT ·word(SB), NOSPLIT, $0-16
	MOVQ (TLS), AX
	MOVQ index+0(FP), BX
	MOVQ (AX)(BX*8), AX
	MOVQ AX, ret+8(FP)
	RET

// func ReturnAddresses(into []uintptr) (n int, ok bool)
TEXT ·ReturnAddresses(SB), NOSPLIT|NOFRAME, $0-33
	MOVQ (TLS), AX
	MOVQ 0(AX), R8 // the low end of the stack
	MOVQ 8(AX), R9 // its high end
	MOVQ into_base+0(FP), DI
	MOVQ into_len+8(FP), SI
	MOVQ BP, DX
	XORQ CX, CX
	MOVB $1, ok+32(FP)

next:
	TESTQ DX, DX
	JEQ   done
	CMPQ  CX, SI
	JEQ   done
	CMPQ  DX, R8
	JLS   astray
	CMPQ  DX, R9
	JCC   astray
	MOVQ  8(DX), AX
	MOVQ  AX, (DI)(CX*8)
	INCQ  CX
	MOVQ  DX, R8
	MOVQ  0(DX), DX
	JMP   next

astray:
	MOVB $0, ok+32(FP)

done:
	MOVQ CX, n+24(FP)
	RET
