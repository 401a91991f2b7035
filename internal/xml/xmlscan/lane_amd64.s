//go:build !purego

#include "textflag.h"

// func plainTextLength(text unsafe.Pointer) int
TEXT ·plainTextLength(SB), NOSPLIT, $0-16
	MOVQ text+0(FP), SI
	XORQ DX, DX

next:
	MOVOU    (SI)(DX*1), X0
	MOVOU    spaces<>(SB), X1
	PCMPGTB  X0, X1           // As signed bytes, those past ASCII are below a space too.
	MOVOU    X0, X2
	PCMPEQB  lineFeeds<>(SB), X2
	MOVOU    X0, X3
	PCMPEQB  tabs<>(SB), X3
	POR      X3, X2
	PANDN    X1, X2
	MOVOU    X0, X1
	PCMPEQB  openings<>(SB), X1
	POR      X1, X2
	MOVOU    X0, X1
	PCMPEQB  ampersands<>(SB), X1
	POR      X1, X2
	PCMPEQB  brackets<>(SB), X0
	POR      X0, X2
	PMOVMSKB X2, AX
	ADDQ     $16, DX
	TESTL    AX, AX
	JZ       next
	BSFL     AX, AX
	LEAQ     -16(DX)(AX*1), AX
	MOVQ     AX, ret+8(FP)
	RET

#define SIXTEEN(name, eight) DATA name+0(SB)/8, $eight; DATA name+8(SB)/8, $eight; GLOBL name(SB), RODATA|NOPTR, $16

SIXTEEN(spaces<>, 0x2020202020202020)
SIXTEEN(lineFeeds<>, 0x0a0a0a0a0a0a0a0a)
SIXTEEN(tabs<>, 0x0909090909090909)
SIXTEEN(openings<>, 0x3c3c3c3c3c3c3c3c)
SIXTEEN(ampersands<>, 0x2626262626262626)
SIXTEEN(brackets<>, 0x5d5d5d5d5d5d5d5d)
