// A synthetic pipeline in nf-core's manner. It is only read, never run.
include { QC; ALIGN as MAP; DEDUP; COUNT; REPORT } from './modules/steps'
