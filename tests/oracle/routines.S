/* Hand-written routines. Only with -DRULES do they have unwind rules. With -DENTRIES, each
 * has an entry in the table that says nothing. With neither, they have no type or size. */
#ifdef RULES
#define CFI(...) __VA_ARGS__
#else
#define CFI(...)
#endif
#if defined(RULES) || defined(ENTRIES)
#define ENTRY(...) __VA_ARGS__
#else
#define ENTRY(...)
#endif
#define BEGIN(name) .globl name; .hidden name; .p2align 4; name: ENTRY(.type name, %function; .cfi_startproc)
#define END(name) ENTRY(.cfi_endproc; .size name, . - name)

    .section .note.GNU-stack, "", %progbits
    .text
    .hidden called_back

#ifndef __aarch64__

#ifdef __x86_64__
#define WORD 8
#define SP %rsp
#define FP %rbp
#define BX %rbx
#else
#define WORD 4
#define SP %esp
#define FP %ebp
#define BX %ebx
#endif
#define SAVE(r) push r; CFI(.cfi_adjust_cfa_offset WORD; .cfi_rel_offset r, 0)
#define RESTORE(r) pop r; CFI(.cfi_adjust_cfa_offset -WORD; .cfi_restore r)
#define GROW(bytes) sub $(bytes), SP; CFI(.cfi_adjust_cfa_offset bytes)
#define SHRINK(bytes) add $(bytes), SP; CFI(.cfi_adjust_cfa_offset -(bytes))

BEGIN(bare_leaf)
    mov $3, %eax
1:  dec %eax
    jnz 1b
    ret
END(bare_leaf)

/* It uses the frame pointer's register for data. */
BEGIN(pushing_leaf)
    SAVE(FP)
    SAVE(BX)
    xor %ebp, %ebp
    lea WORD(SP), FP
    mov FP, BX
    RESTORE(BX)
    RESTORE(FP)
    ret
END(pushing_leaf)

/* The frame pointer stays its caller's. */
BEGIN(frameless)
    GROW(16 - WORD)
#ifdef LIE /* for the test of the judge: this rule skips the caller */
    .cfi_remember_state
    .cfi_def_cfa FP, 2 * WORD
    .cfi_offset FP, -2 * WORD
    call called_back
    .cfi_restore_state
#else
    call called_back
#endif
    SHRINK(16 - WORD)
    ret
END(frameless)

BEGIN(framed)
    SAVE(FP)
    mov SP, FP
    CFI(.cfi_def_cfa_register FP)
    sub $(32 - 2 * WORD), SP
    call frameless
    leave
    CFI(.cfi_def_cfa SP, WORD; .cfi_restore FP)
    ret
END(framed)

/* The top of its stack is the return address of a call that has ended. */
BEGIN(keeps_stale_words)
    GROW(16 - WORD)
    call called_back
    GROW(WORD)
    nop
    GROW(16 - WORD)
    call called_back
    SHRINK(32 - WORD)
    ret
END(keeps_stale_words)

BEGIN(realigning)
    SAVE(BX)
    mov SP, BX
    CFI(.cfi_def_cfa_register BX)
    and $-64, SP
    call called_back
    mov BX, SP
    CFI(.cfi_def_cfa_register SP)
    RESTORE(BX)
    ret
END(realigning)

BEGIN(tail_jump)
    SAVE(BX)
    xor %ebx, %ebx
    RESTORE(BX)
    jmp framed
END(tail_jump)

#else

#define SAVE(a, b, bytes) stp a, b, [sp, -bytes]!; \
    CFI(.cfi_adjust_cfa_offset bytes; .cfi_rel_offset a, 0; .cfi_rel_offset b, 8)
#define RESTORE(a, b, bytes) ldp a, b, [sp], bytes; \
    CFI(.cfi_adjust_cfa_offset -bytes; .cfi_restore a; .cfi_restore b)

BEGIN(bare_leaf)
    mov x0, 3
1:  subs x0, x0, 1
    b.ne 1b
    ret
END(bare_leaf)

/* It uses the frame pointer and the link register for data. */
BEGIN(pushing_leaf)
    SAVE(x29, x30, 16)
    mov x29, 0
    mov x30, 1
    add x0, x29, x30
    RESTORE(x29, x30, 16)
    ret
END(pushing_leaf)

/* The frame pointer stays its caller's. */
BEGIN(frameless)
    SAVE(x19, x30, 16)
    bl called_back
    RESTORE(x19, x30, 16)
    ret
END(frameless)

BEGIN(framed)
    SAVE(x29, x30, 48)
    mov x29, sp
    bl frameless
    RESTORE(x29, x30, 48)
    ret
END(framed)

/* The link register holds the return address of a call that has ended. */
BEGIN(keeps_stale_words)
    SAVE(x19, x30, 16)
    bl called_back
    nop
    bl called_back
    RESTORE(x19, x30, 16)
    ret
END(keeps_stale_words)

BEGIN(realigning)
    SAVE(x19, x30, 16)
    mov x19, sp
    CFI(.cfi_def_cfa_register x19)
    and sp, x19, -64
    bl called_back
    mov sp, x19
    CFI(.cfi_def_cfa_register sp)
    RESTORE(x19, x30, 16)
    ret
END(realigning)

BEGIN(tail_jump)
    SAVE(x19, x20, 16)
    mov x19, 0
    RESTORE(x19, x20, 16)
    b framed
END(tail_jump)

#endif
