import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import weka.classifiers.Evaluation;

/** Runs Weka's command line once for each line of tab-separated arguments, in one warm JVM. */
public class Batch {
    public static void main(String[] unused) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split("\t");
            System.out.println(Evaluation.evaluateModel(words[0], Arrays.copyOfRange(words, 1, words.length)));
            System.out.println("END OF ANSWER");
        }
    }
}
