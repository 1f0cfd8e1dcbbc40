/* The presets' names, descriptions and categories. Their codes come from PAPI's header. */
#include "base/text.h"
#include "lib/papi/presets.h"

#define IS(category) PAPI_PRESET_BIT_##category
#define PRESET(name, categories, text) [PAPI_##name##_idx] = {"PAPI_" #name, categories, text}
#define AT_LEVEL(level, name, text) \
    PRESET(L##level##_##name, IS(CACH) | IS(L##level), "Level " #level " " text)
#define CACHES(name, text) AT_LEVEL(1, name, text), AT_LEVEL(2, name, text), AT_LEVEL(3, name, text)
#define ACCESSES(kind, cache)                                                  \
    CACHES(kind##CM, cache " misses"), CACHES(kind##CH, cache " hits"),        \
        CACHES(kind##CA, cache " accesses"), CACHES(kind##CR, cache " reads"), \
        CACHES(kind##CW, cache " writes")

static const struct papi_preset_name {
    const char *name;
    unsigned categories;
    const char *description;
} presets[PAPI_END_idx] = {
    ACCESSES(D, "data cache"),
    ACCESSES(I, "instruction cache"),
    ACCESSES(T, "cache"),
    CACHES(LDM, "misses of loads"),
    CACHES(STM, "misses of stores"),
    PRESET(CA_SNP, IS(CACH), "Snoop requests"),
    PRESET(CA_SHR, IS(CACH), "Requests to own a shared cache line"),
    PRESET(CA_CLN, IS(CACH), "Requests to own a clean cache line"),
    PRESET(CA_INV, IS(CACH), "Requests to invalidate a cache line"),
    PRESET(CA_ITV, IS(CACH), "Cache line interventions"),
    PRESET(BRU_IDL, IS(IDL) | IS(BR), "Idle cycles of the branch units"),
    PRESET(FXU_IDL, IS(IDL), "Idle cycles of the integer units"),
    PRESET(FPU_IDL, IS(IDL) | IS(FP), "Idle cycles of the floating-point units"),
    PRESET(LSU_IDL, IS(IDL) | IS(MEM), "Idle cycles of the load and store units"),
    PRESET(TLB_DM, IS(TLB), "Data TLB misses"),
    PRESET(TLB_IM, IS(TLB) | IS(INS), "Instruction TLB misses"),
    PRESET(TLB_TL, IS(TLB), "All TLB misses"),
    PRESET(BTAC_M, IS(BR), "Misses of the branch target cache"),
    PRESET(PRF_DM, IS(CACH), "Data prefetches that missed the cache"),
    PRESET(TLB_SD, IS(TLB), "TLB shootdowns"),
    PRESET(CSR_FAL, IS(CND) | IS(MEM), "Conditional stores that failed"),
    PRESET(CSR_SUC, IS(CND) | IS(MEM), "Conditional stores that succeeded"),
    PRESET(CSR_TOT, IS(CND) | IS(MEM), "All conditional stores"),
    PRESET(MEM_SCY, IS(MEM), "Cycles stalled on memory"),
    PRESET(MEM_RCY, IS(MEM), "Cycles stalled on memory reads"),
    PRESET(MEM_WCY, IS(MEM), "Cycles stalled on memory writes"),
    PRESET(STL_ICY, IS(INS), "Cycles that issued no instruction"),
    PRESET(FUL_ICY, IS(INS), "Cycles that issued the most instructions possible"),
    PRESET(STL_CCY, IS(INS), "Cycles that retired no instruction"),
    PRESET(FUL_CCY, IS(INS), "Cycles that retired the most instructions possible"),
    PRESET(HW_INT, IS(MSC), "Hardware interrupts"),
    PRESET(BR_UCN, IS(BR), "Unconditional branches"),
    PRESET(BR_CN, IS(BR) | IS(CND), "Conditional branches"),
    PRESET(BR_TKN, IS(BR) | IS(CND), "Conditional branches that were taken"),
    PRESET(BR_NTK, IS(BR) | IS(CND), "Conditional branches that were not taken"),
    PRESET(BR_MSP, IS(BR) | IS(CND), "Mispredicted branches"),
    PRESET(BR_PRC, IS(BR) | IS(CND), "Conditional branches that were predicted correctly"),
    PRESET(FMA_INS, IS(INS) | IS(FP), "Fused multiply-add instructions"),
    PRESET(TOT_IIS, IS(INS), "Issued instructions"),
    PRESET(TOT_INS, IS(INS), "Retired instructions"),
    PRESET(INT_INS, IS(INS), "Integer instructions"),
    PRESET(FP_INS, IS(INS) | IS(FP), "Floating-point instructions"),
    PRESET(LD_INS, IS(INS) | IS(MEM), "Loads"),
    PRESET(SR_INS, IS(INS) | IS(MEM), "Stores"),
    PRESET(BR_INS, IS(INS) | IS(BR), "Branches"),
    PRESET(VEC_INS, IS(INS), "Vector instructions, integer ones included"),
    PRESET(RES_STL, IS(IDL), "Cycles stalled on any resource"),
    PRESET(FP_STAL, IS(IDL) | IS(FP), "Stalled cycles of the floating-point units"),
    PRESET(TOT_CYC, IS(MSC), "Core cycles"),
    PRESET(LST_INS, IS(INS) | IS(MEM), "Loads and stores"),
    PRESET(SYC_INS, IS(INS) | IS(MSC), "Synchronizing instructions"),
    PRESET(FML_INS, IS(INS) | IS(FP), "Floating-point multiplications"),
    PRESET(FAD_INS, IS(INS) | IS(FP), "Floating-point additions"),
    PRESET(FDV_INS, IS(INS) | IS(FP), "Floating-point divisions"),
    PRESET(FSQ_INS, IS(INS) | IS(FP), "Floating-point square roots"),
    PRESET(FNV_INS, IS(INS) | IS(FP), "Floating-point reciprocals"),
    PRESET(FP_OPS, IS(INS) | IS(FP), "Floating-point operations"),
    PRESET(SP_OPS, IS(INS) | IS(FP), "Single-precision operations, each vector element counted"),
    PRESET(DP_OPS, IS(INS) | IS(FP), "Double-precision operations, each vector element counted"),
    PRESET(VEC_SP, IS(INS) | IS(FP), "Single-precision vector instructions"),
    PRESET(VEC_DP, IS(INS) | IS(FP), "Double-precision vector instructions"),
    PRESET(REF_CYC, IS(MSC), "Cycles of the reference clock"),
};

const char *preset_name(int code)
{
    size_t index = (size_t)(code & PAPI_PRESET_AND_MASK);
    return IS_PRESET(code) && index < ARRAY_LEN(presets) ? presets[index].name : NULL;
}

int preset_named(const char *name)
{
    if (!text_after(name, "PAPI_"))
        return 0;
    array_each(preset, presets)
        if (text_same(name, preset->name))
            return PAPI_PRESET_MASK | (int)(preset - presets);
    return 0;
}

void preset_describe(int code, PAPI_event_info_t *info)
{
    const struct papi_preset_name *preset = &presets[code & PAPI_PRESET_AND_MASK];
    COPY_TEXT(info->symbol, preset->name);
    COPY_TEXT(info->short_descr, preset->description);
    COPY_TEXT(info->long_descr, preset->description);
    info->event_type = preset->categories;
}
