import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.Arrays;
import weka.classifiers.Classifier;
import weka.core.Instances;
import weka.core.Utils;

/**
 * Times Weka in one warm JVM: java -cp weka.jar WekaTimer.java TRAIN.arff TEST.arff
 *
 * <p>Each line of standard input names a classifier and its options. The answer is one line: the seconds
 * taken to fit and to predict every test row, and the number of errors. Reading the files is not timed.
 */
public class WekaTimer {
    public static void main(String[] files) throws Exception {
        Instances train = read(files[0]), test = read(files[1]);
        System.setErr(new PrintStream(OutputStream.nullOutputStream())); // BayesNet warns at every fit
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = requests.readLine()) != null; ) {
            String[] words = Utils.splitOptions(line);
            Classifier model = (Classifier) Utils.forName(
                Classifier.class, words[0], Arrays.copyOfRange(words, 1, words.length));
            long start = System.nanoTime();
            model.buildClassifier(train);
            int errors = 0;
            for (int row = 0; row < test.numInstances(); row++) {
                int decided = Utils.maxIndex(model.distributionForInstance(test.instance(row)));
                if (decided != (int) test.instance(row).classValue()) errors++;
            }
            System.out.println((System.nanoTime() - start) / 1e9 + " " + errors);
        }
    }

    private static Instances read(String path) throws Exception {
        Instances rows = new Instances(new BufferedReader(new FileReader(path)));
        rows.setClassIndex(rows.numAttributes() - 1);
        return rows;
    }
}
