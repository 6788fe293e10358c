process QC {
    label 'error_ignore'

    input:
    tuple val(meta), path(reads, stageAs: 'in?/*')  // path(old)

    output:
    path "*.html"

    script:
    """
    qc --prefix "${meta.id}" $reads | awk '{ print }' > out/*.html # }
    """
}

/* process ALIGN { input: path gone } */
process ALIGN {
    tag "${meta.id ?: "none"}"

    input:
    tuple val(meta), path(reads)
    path index
    val file_kind

    script:
    def name = reads.toString().replaceAll(/'{/, '')
    "align $index $reads"
}

process DEDUP {
    errorStrategy 'retry'
    maxRetries params.tries

    input:
    path(bam)

    script:
    "java -Xmx${task.memory.toGiga()}g -jar dedup.jar $bam"
}

process COUNT {
    input:
    file bam

    script:
    "count $bam"
}

process REPORT {
    errorStrategy { decide(task) }

    input:
    path('bams/*')

    script:
    "report bams"
}

process TYPED {
    input:
    id: String
    reads: List<Path>
    index: Path?

    script:
    "true"
}
