/*
 * Formulas for the presets that have no generic event, or whose generic event the kernel lacks.
 * No row names a CPU model: the first one whose events all exist is used, so a new model works as
 * soon as the kernel, libpfm4 or the tables of TALLY_EVENTS_DIR know its events. Intel's names are
 * the same in libpfm4 and in the tables. AMD's differ, and the tables' are in lower case.
 */
#include "lib/papi/presets.h"

#define FP "FP_ARITH_INST_RETIRED."
#define DOUBLES FP "SCALAR_DOUBLE + 2*" FP "128B_PACKED_DOUBLE + 4*" FP "256B_PACKED_DOUBLE"
#define SINGLES FP "SCALAR_SINGLE + 4*" FP "128B_PACKED_SINGLE + 8*" FP "256B_PACKED_SINGLE"
#define WIDE_DOUBLES " + 8*" FP "512B_PACKED_DOUBLE"
#define WIDE_SINGLES " + 16*" FP "512B_PACKED_SINGLE"
#define VECTORS(type) FP "128B_PACKED_" type " + " FP "256B_PACKED_" type
#define AMD_L2 "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:"
#define AMD_DATA_HITS "LS_RD_BLK_C_S:LS_RD_BLK_L_HIT_X:LS_RD_BLK_L_HIT_S:LS_RD_BLK_X"
#define AMD_DISPATCHES \
    "ls_dispatch.ld_dispatch + ls_dispatch.store_dispatch + ls_dispatch.ld_st_dispatch"

static const char fma_twice[] = "a fused multiply-add counts twice";
static const char no_prefetches[] = "leaves out the hardware's prefetches";
static const char speculative[] = "includes operations that never retire";
static const char unconditional[] = "includes unconditional branches";
static const char unified[] = "includes instruction fetches";
static const char only_loads[] = "leaves out the data misses of stores";

const struct papi_formula preset_formulas[] = {
    /* Intel */
    {PAPI_DP_OPS, DOUBLES WIDE_DOUBLES},
    {PAPI_DP_OPS, DOUBLES},
    {PAPI_SP_OPS, SINGLES WIDE_SINGLES},
    {PAPI_SP_OPS, SINGLES},
    {PAPI_FP_OPS,
     FP "SCALAR + 2*" FP "128B_PACKED_DOUBLE + 4*" FP "4_FLOPS + 8*" FP "8_FLOPS" WIDE_SINGLES},
    {PAPI_FP_OPS, DOUBLES WIDE_DOUBLES " + " SINGLES WIDE_SINGLES},
    {PAPI_FP_OPS, DOUBLES " + " SINGLES},
    {PAPI_FP_INS, FP "SCALAR + " FP "VECTOR", fma_twice},
    {PAPI_VEC_DP, VECTORS("DOUBLE") " + " FP "512B_PACKED_DOUBLE", fma_twice},
    {PAPI_VEC_DP, VECTORS("DOUBLE"), fma_twice},
    {PAPI_VEC_SP, VECTORS("SINGLE") " + " FP "512B_PACKED_SINGLE", fma_twice},
    {PAPI_VEC_SP, VECTORS("SINGLE"), fma_twice},
    {PAPI_LD_INS, "MEM_INST_RETIRED.ALL_LOADS"},
    {PAPI_SR_INS, "MEM_INST_RETIRED.ALL_STORES"},
    {PAPI_LST_INS, "MEM_INST_RETIRED.ALL_LOADS + MEM_INST_RETIRED.ALL_STORES"},
    {PAPI_L1_DCA, "MEM_INST_RETIRED.ALL_LOADS + MEM_INST_RETIRED.ALL_STORES",
     "counts the loads and stores that retire"},
    {PAPI_BR_CN, "BR_INST_RETIRED.COND"},
    {PAPI_BR_CN, "BR_INST_RETIRED.CONDITIONAL"},
    {PAPI_BR_UCN, "perf::BRANCHES - BR_INST_RETIRED.COND"},
    {PAPI_BR_UCN, "perf::BRANCHES - BR_INST_RETIRED.CONDITIONAL"},
    {PAPI_BR_TKN, "BR_INST_RETIRED.COND_TAKEN"},
    {PAPI_BR_TKN, "BR_INST_RETIRED.CONDITIONAL - BR_INST_RETIRED.NOT_TAKEN"},
    {PAPI_BR_NTK, "BR_INST_RETIRED.COND_NTAKEN"},
    {PAPI_BR_NTK, "BR_INST_RETIRED.NOT_TAKEN"},
    {PAPI_BR_PRC, "BR_INST_RETIRED.COND - BR_MISP_RETIRED.COND"},
    {PAPI_BR_PRC, "BR_INST_RETIRED.CONDITIONAL - BR_MISP_RETIRED.CONDITIONAL"},
    {PAPI_L1_TCM, "L1D.REPLACEMENT + L2_RQSTS.ALL_CODE_RD"},
    {PAPI_L1_ICM, "L2_RQSTS.ALL_CODE_RD"},
    {PAPI_L1_STM, "L2_RQSTS.ALL_RFO"},
    {PAPI_L2_DCA, "L2_RQSTS.ALL_DEMAND_DATA_RD + L2_RQSTS.ALL_RFO", no_prefetches},
    {PAPI_L2_DCR, "L2_RQSTS.ALL_DEMAND_DATA_RD", no_prefetches},
    {PAPI_L2_DCW, "L2_RQSTS.ALL_RFO", "counts requests to own a line, and no write-backs"},
    {PAPI_L2_DCH, "L2_RQSTS.DEMAND_DATA_RD_HIT + L2_RQSTS.RFO_HIT", no_prefetches},
    {PAPI_L2_DCM, "L2_RQSTS.DEMAND_DATA_RD_MISS + L2_RQSTS.RFO_MISS", no_prefetches},
    {PAPI_L2_LDM, "L2_RQSTS.DEMAND_DATA_RD_MISS"},
    {PAPI_L2_STM, "L2_RQSTS.RFO_MISS"},
    {PAPI_L2_ICA, "L2_RQSTS.ALL_CODE_RD"},
    {PAPI_L2_ICR, "L2_RQSTS.ALL_CODE_RD"},
    {PAPI_L2_ICH, "L2_RQSTS.CODE_RD_HIT"},
    {PAPI_L2_ICM, "L2_RQSTS.CODE_RD_MISS"},
    {PAPI_L2_TCA, "L2_RQSTS.ALL_DEMAND_REFERENCES", no_prefetches},
    {PAPI_L2_TCR, "L2_RQSTS.ALL_DEMAND_DATA_RD + L2_RQSTS.ALL_CODE_RD", no_prefetches},
    {PAPI_L2_TCM, "L2_RQSTS.ALL_DEMAND_MISS", no_prefetches},
    {PAPI_L3_ICA, "L2_RQSTS.CODE_RD_MISS"},
    {PAPI_L3_ICR, "L2_RQSTS.CODE_RD_MISS"},
    {PAPI_TOT_IIS, "UOPS_ISSUED.ANY", "counts micro-operations"},
    {PAPI_HW_INT, "HW_INTERRUPTS.RECEIVED"},

    /* AMD */
    {PAPI_FP_OPS, "RETIRED_SSE_AVX_FLOPS:ANY"},
    {PAPI_FP_OPS, "fp_ret_sse_avx_ops.all"},
    {PAPI_FAD_INS, "RETIRED_SSE_AVX_FLOPS:ADD_SUB_FLOPS", "counts each vector element"},
    {PAPI_FAD_INS, "fp_ret_sse_avx_ops.add_sub_flops", "counts each vector element"},
    {PAPI_FML_INS, "RETIRED_SSE_AVX_FLOPS:MULT_FLOPS", "counts each vector element"},
    {PAPI_FML_INS, "fp_ret_sse_avx_ops.mult_flops", "counts each vector element"},
    {PAPI_FDV_INS, "RETIRED_SSE_AVX_FLOPS:DIV_FLOPS", "counts each element, and square roots"},
    {PAPI_FDV_INS, "fp_ret_sse_avx_ops.div_flops", "counts each element, and square roots"},
    {PAPI_LD_INS, "LS_DISPATCH:LD_DISPATCH", speculative},
    {PAPI_LD_INS, "ls_dispatch.ld_dispatch", speculative},
    {PAPI_SR_INS, "LS_DISPATCH:STORE_DISPATCH", speculative},
    {PAPI_SR_INS, "ls_dispatch.store_dispatch", speculative},
    {PAPI_LST_INS, "LS_DISPATCH:LD_DISPATCH:STORE_DISPATCH:LD_ST_DISPATCH", speculative},
    {PAPI_LST_INS, AMD_DISPATCHES, speculative},
    {PAPI_L1_DCA, "LS_DISPATCH:LD_DISPATCH:STORE_DISPATCH:LD_ST_DISPATCH", speculative},
    {PAPI_L1_DCA, AMD_DISPATCHES, speculative},
    {PAPI_BR_CN, "RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS"},
    {PAPI_BR_CN, "ex_ret_cond"},
    {PAPI_BR_UCN, "perf::BRANCHES - RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS"},
    {PAPI_BR_UCN, "perf::BRANCHES - ex_ret_cond"},
    {PAPI_BR_TKN, "RETIRED_TAKEN_BRANCH_INSTRUCTIONS", unconditional},
    {PAPI_BR_TKN, "ex_ret_brn_tkn", unconditional},
    {PAPI_BR_NTK, "perf::BRANCHES - RETIRED_TAKEN_BRANCH_INSTRUCTIONS"},
    {PAPI_BR_NTK, "perf::BRANCHES - ex_ret_brn_tkn"},
    {PAPI_L2_DCM, AMD_L2 "LS_RD_BLK_C", no_prefetches},
    {PAPI_L2_DCM, "l2_cache_req_stat.ls_rd_blk_c", no_prefetches},
    {PAPI_L2_DCH, AMD_L2 AMD_DATA_HITS, no_prefetches},
    {PAPI_L2_DCH, "l2_cache_req_stat.dc_hit_in_l2", no_prefetches},
    {PAPI_L2_DCA, AMD_L2 "LS_RD_BLK_C:" AMD_DATA_HITS, no_prefetches},
    {PAPI_L2_DCA, "l2_cache_req_stat.dc_access_in_l2", no_prefetches},
    {PAPI_L2_ICM, AMD_L2 "IC_FILL_MISS"},
    {PAPI_L2_ICM, "l2_cache_req_stat.ic_fill_miss"},
    {PAPI_L2_ICH, AMD_L2 "IC_FILL_HIT_X:IC_FILL_HIT_S"},
    {PAPI_L2_ICH, "l2_cache_req_stat.ic_hit_in_l2"},
    {PAPI_L2_ICA, AMD_L2 "IC_FILL_MISS:IC_FILL_HIT_X:IC_FILL_HIT_S"},
    {PAPI_L2_ICA, "l2_cache_req_stat.ic_access_in_l2"},
    {PAPI_L2_TCM, AMD_L2 "LS_RD_BLK_C:IC_FILL_MISS", no_prefetches},
    {PAPI_L2_TCM, "l2_cache_req_stat.ic_dc_miss_in_l2", no_prefetches},
    {PAPI_HW_INT, "INTERRUPT_TAKEN"},
    {PAPI_HW_INT, "ls_int_taken"},

    /* Arm */
    {PAPI_L1_DCA, "l1d_cache"},
    {PAPI_L1_DCH, "l1d_cache - l1d_cache_refill"},
    {PAPI_L1_ICA, "l1i_cache"},
    {PAPI_L1_ICH, "l1i_cache - l1i_cache_refill"},
    {PAPI_L1_TCA, "l1d_cache + l1i_cache"},
    {PAPI_L1_TCM, "l1d_cache_refill + l1i_cache_refill"},
    {PAPI_L2_TCA, "l2d_cache"},
    {PAPI_L2_TCM, "l2d_cache_refill"},
    {PAPI_L2_TCH, "l2d_cache - l2d_cache_refill"},
    {PAPI_L2_DCA, "l2d_cache", unified},
    {PAPI_L2_DCM, "l2d_cache_refill", unified},
    {PAPI_L2_DCR, "l2d_cache_rd", unified},
    {PAPI_L2_DCW, "l2d_cache_wr"},
    {PAPI_L3_DCA, "l3d_cache", unified},
    {PAPI_L3_DCM, "l3d_cache_refill", unified},
    {PAPI_LD_INS, "ld_retired"},
    {PAPI_LD_INS, "ld_spec", speculative},
    {PAPI_SR_INS, "st_retired"},
    {PAPI_SR_INS, "st_spec", speculative},
    {PAPI_LST_INS, "ld_retired + st_retired"},
    {PAPI_LST_INS, "mem_access", "counts accesses, and those that never retire too"},
    {PAPI_FP_OPS, "fp_scale_ops_spec + fp_fixed_ops_spec",
     "includes operations that never retire, and takes SVE's vectors as 128 bits wide"},
    {PAPI_FP_INS, "vfp_spec", "leaves out vectors, and includes operations that never retire"},
    {PAPI_VEC_INS, "ase_spec", "leaves out SVE, and includes operations that never retire"},
    {PAPI_INT_INS, "dp_spec", speculative},
    {PAPI_TOT_IIS, "inst_spec"},
    {PAPI_HW_INT, "exc_irq + exc_fiq"},

    /* Any CPU */
    {PAPI_BR_PRC, "perf::BRANCHES - perf::BRANCH-MISSES", unconditional},
    {PAPI_L1_TCM, "perf::L1-DCACHE-LOAD-MISSES + perf::L1-ICACHE-LOAD-MISSES",
     "may leave out the misses of stores"},
    {PAPI_TLB_TL, "perf::DTLB-LOAD-MISSES + perf::ITLB-LOAD-MISSES", only_loads},
    {0},
};
